// The benchmark's table, in SQL that DuckDB and Postgres both run.

export const ordersSql = (name, rows) => `
  CREATE TABLE ${name} (id BIGINT PRIMARY KEY, customer_id BIGINT, status TEXT, amount DECIMAL(12, 2), note TEXT,
    is_gift BOOLEAN, created_at TIMESTAMPTZ, updated_at TIMESTAMPTZ);
  INSERT INTO ${name}
  SELECT n, n * 7919 % 50000, CASE n % 3 WHEN 0 THEN 'placed' WHEN 1 THEN 'paid' ELSE 'shipped' END, n % 100000 / 100.0,
    substr(md5(n::TEXT) || md5((-n)::TEXT), 1, 40), n % 7 = 0,
    TIMESTAMPTZ '2024-01-01 00:00:00+00' + n * INTERVAL '1 second', TIMESTAMPTZ '2024-01-01 00:00:00+00' + n * INTERVAL '2 seconds'
  FROM generate_series(1::BIGINT, ${rows}) AS numbers(n);`;

export const snowflakeOrdersSql = (rows) => `
  CREATE DATABASE bench;
  CREATE TABLE orders (id BIGINT PRIMARY KEY, customer_id BIGINT, status TEXT, amount DECIMAL(12, 2), note TEXT,
    is_gift BOOLEAN, created_at TIMESTAMP_TZ, updated_at TIMESTAMP_TZ);
  INSERT INTO orders
  SELECT n, n * 7919 % 50000, CASE n % 3 WHEN 0 THEN 'placed' WHEN 1 THEN 'paid' ELSE 'shipped' END, n % 100000 / 100.0,
    substr(md5(n::TEXT) || md5((-n)::TEXT), 1, 40), n % 7 = 0, '2024-01-01 09:30:00.25 +00:00', '2024-06-01 17:45:10 +00:00'
  FROM (SELECT SEQ8() + 1 AS n FROM TABLE(GENERATOR(ROWCOUNT => ${rows})));`;
