// A source that costs nothing, for figures about the store and the feed. Its one row changes at every Nth sync.
export default {
  open({ change_every = 1 }) {
    let syncs = 0;
    const value = () => `${process.pid} ${Math.floor(syncs / change_every)}`;
    return {
      identity: 'counter',
      schema: 's',
      listRelations: async () => (syncs++, [{ schema: 's', name: 'counter', kind: 'table' }]),
      describeRelations: async () => [
        { columns: ['id', 'value'].map((name) => ({ name, type: 'text' })), primaryKey: ['id'] },
      ],
      readRelationTokens: async () => [{ value: value() }],
      scan: async (_, spool) => ({ rows: await spool.writeRows([['1', value()]]) }),
    };
  },
};
