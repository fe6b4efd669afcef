#!/usr/bin/env node
// CommonJS, because libuv sizes its pool at first use, and loading an ES module is one. Four long DuckDB queries would fill it.
process.env.UV_THREADPOOL_SIZE ??= '16';
void import('./main.js');
