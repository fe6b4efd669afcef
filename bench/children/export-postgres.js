// Bare export: Postgres sends the table as JSON lines, and they go to a file.
import { createWriteStream } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import pg from 'pg';
import { to } from 'pg-copy-streams';

const [url, out] = process.argv.slice(2);
const client = new pg.Client(url);
await client.connect();
await pipeline(
  client.query(to('COPY (SELECT row_to_json(o) FROM orders o) TO STDOUT')),
  createWriteStream(`${out}/orders.json`),
);
await client.end();
