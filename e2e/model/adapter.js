// Loaded by path, like any outside adapter. The world that it reads belongs to the test in this process.
export default { open: ({ world }) => globalThis.tiptoeWorlds.get(world).connect() };
