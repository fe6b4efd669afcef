import { withOperations } from '../connect.js';
import type { Flags } from '../flags.js';
import { counted, plain, show } from '../terminal.js';

export async function listBranches(flags: Flags): Promise<void> {
  const branches = await withOperations(flags, (operations) => operations.branches());
  await show(flags, { branches }, () => branches.map(plain));
}

export async function createBranch(flags: Flags, name = ''): Promise<void> {
  const { from = '' } = flags;
  await withOperations(flags, (operations) => operations.createBranch({ name, from }));
  await show(flags, { name, from }, () => [plain(`Created branch ${name} from ${from}.`)]);
}

export async function deleteBranch(flags: Flags, name = ''): Promise<void> {
  await withOperations(flags, (operations) => operations.deleteBranch(name));
  await show(flags, { name }, () => [plain(`Deleted branch ${name}.`)]);
}

export async function trimHistory(flags: Flags): Promise<void> {
  const { before = '', branch } = flags;
  const report = await withOperations(flags, (operations) => operations.trimHistory({ before, branch }));
  await show(flags, report, ({ branches }) =>
    branches.map((b) => plain(`${b.branch}: trimmed ${counted(b.commits_trimmed, 'commit')}.`)),
  );
}
