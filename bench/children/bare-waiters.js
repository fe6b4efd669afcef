// A bare Fastify server that parks requests, and answers them all with the body that it is posted.
import Fastify from 'fastify';

const app = Fastify();
const parked = [];
app.get('/wait', () => new Promise((resolve) => parked.push(resolve)));
app.get('/parked', () => parked.length);
app.post('/wake', ({ body }) => parked.splice(0).map((resolve) => resolve(body)).length);
console.log(await app.listen({ host: '127.0.0.1', port: 0, backlog: 4096 }));
process.on('SIGTERM', () => process.exit());
