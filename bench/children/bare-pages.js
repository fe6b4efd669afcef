// A server with no work to do: it answers every request with the bytes that it was last posted.
import { createServer } from 'node:http';

let page;
const server = createServer(async (request, response) => {
  if (request.method === 'POST') page = Buffer.concat(await request.toArray());
  response.end(page);
}).listen(0, '127.0.0.1', () => console.log(`http://127.0.0.1:${server.address().port}`));
process.on('SIGTERM', () => process.exit());
