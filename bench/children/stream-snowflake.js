// The driver alone, in its fastest form: every column as text, rows as arrays, and nothing done with them.
process.env.SNOWFLAKE_DISABLE_PLATFORM_DETECTION = 'true';
const { default: snowflake } = await import('snowflake-sdk');
snowflake.configure({ logLevel: 'OFF' });

const columns = ['id', 'customer_id', 'status', 'amount', 'note', 'is_gift', 'created_at', 'updated_at'];
const connection = snowflake.createConnection({
  accessUrl: process.argv[2],
  account: 'a',
  username: 'u',
  password: 'p',
  database: 'BENCH',
  schema: 'PUBLIC',
  warehouse: 'SYNC_WH',
});
await new Promise((resolve, reject) => connection.connect((error) => (error ? reject(error) : resolve())));
const sqlText = `SELECT ${columns.map((name) => `TO_VARCHAR(${name})`).join()} FROM orders`;
let cells = 0;
for await (const row of connection.execute({ sqlText, streamResult: true, rowMode: 'array' }).streamRows())
  cells += row.length;
console.log(cells / columns.length);
await new Promise((resolve) => connection.destroy(resolve));
