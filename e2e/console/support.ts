import { expect } from 'vitest';

export const ON_REQUEST = { sync: { every: 'off' } };
export const SHOP = `
  CREATE TABLE customers (id INT PRIMARY KEY, name TEXT);
  CREATE TABLE orders (id INT PRIMARY KEY, customer_id INT REFERENCES customers (id), status TEXT);
  INSERT INTO customers VALUES (1, 'first');
  INSERT INTO orders VALUES (7, 1, 'paid')`;

export const headline = (page) => page.getByRole('heading', { level: 1 });
export const expectCount = (locator, count) => expect.poll(() => locator.count()).toBe(count);
export const focused = (page) => page.evaluate('document.activeElement.textContent');
export const isInSight = (locator) =>
  locator.evaluate((element) => {
    const { left, top } = element.getBoundingClientRect();
    return element.contains(element.ownerDocument.elementFromPoint(left + 8, top + 8));
  });
