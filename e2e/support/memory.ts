import { statfsSync } from 'node:fs';
import { tmpdir } from 'node:os';

const IN_MEMORY = '/dev/shm';
/** As it was before any test could move it. */
const ON_DISK = tmpdir();

/** Where short-lived files are cheapest: in memory if there is room, since every commit to a disk waits for it. */
export function quickFolder() {
  try {
    const { bavail, bsize } = statfsSync(IN_MEMORY);
    return bavail * bsize > 4e9 && !process.env.TIPTOE_SOAK ? IN_MEMORY : ON_DISK;
  } catch {
    return ON_DISK;
  }
}
