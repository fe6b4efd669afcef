// Loaded into every measured process. It reports on descriptor 3: at exit, and when sent SIGUSR2.
const { readFileSync, readdirSync, writeSync } = process.getBuiltinModule('node:fs');

function report() {
  const { heapUsed, rss } = process.memoryUsage();
  // maxRSS would start from the size of the process that forked this one.
  const peakMb = Number(/VmHWM:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))[1]) / 1024;
  writeSync(3, `${JSON.stringify({ peakMb, heapUsed, rss, descriptors: readdirSync('/dev/fd').length })}\n`);
}

process.on('exit', report).on('SIGUSR2', () => {
  globalThis.gc();
  report();
});
