import { execFile } from 'node:child_process';
import { chmod, mkdir, mkdtemp, readFile, readdir, realpath, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import ts from 'typescript';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { buildProgram } from '../src/cli/program.js';
import { findBinaries } from './support/postgres-cluster.js';
import { createDatabase } from './support/postgres.js';
import { createProject, tempDir } from './support/project.js';
import { residentInBash } from './support/resident.js';
import { quickOrSoak } from './support/soak.js';

const run = async (command, args, cwd) => (await promisify(execFile)(command, args, { cwd })).stdout;
const manifest = JSON.parse(await readFile('package.json', 'utf8'));

const home = await realpath(await mkdtemp(join(tmpdir(), 'tiptoe-test-')));
const installed = join(home, 'node_modules', manifest.name);
const bin = join(installed, manifest.bin.tiptoe);
afterAll(() => rm(home, { recursive: true, force: true }));
beforeAll(async () => {
  await mkdir(installed, { recursive: true });
  await run('npm', ['pack', '--ignore-scripts', '--pack-destination', home], await withoutScripts(home));
  await run('tar', ['-xzf', join(home, `${manifest.name}-${manifest.version}.tgz`), '--strip-components=1'], installed);
  // Links stand in for the download, since a test has no network.
  for (const name of [...Object.keys(manifest.dependencies), '@types/node']) {
    await mkdir(dirname(join(home, 'node_modules', name)), { recursive: true });
    await symlink(resolve('node_modules', name), join(home, 'node_modules', name));
  }
  await chmod(bin, 0o755);
  await mkdir(join(home, 'bin'));
  await symlink(bin, join(home, 'bin', 'tiptoe'));
}, 120_000);

test('what is exported, and every command and flag, is as released', async () => {
  const entries = Object.entries(manifest.exports).filter(([, entry]) => entry.types);
  const program = ts.createProgram(
    entries.map(([, { types }]) => types),
    { module: ts.ModuleKind.NodeNext, lib: ['lib.es2023.d.ts'], types: [], strict: true },
  );
  const checker = program.getTypeChecker();
  const membersOf = (exported) => {
    const type = checker.getDeclaredTypeOfSymbol(
      exported.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(exported) : exported,
    );
    if (type.isUnion()) return type.types.map((member) => checker.typeToString(member)).sort();
    const isPublic = (member) =>
      !(ts.getCombinedModifierFlags(member.declarations?.[0] ?? {}) & ts.ModifierFlags.Private);
    const members = checker.getPropertiesOfType(type).filter(isPublic);
    return members.map(({ name, flags }) => name + (flags & ts.SymbolFlags.Optional ? '?' : '')).sort();
  };
  const exportLines = entries.flatMap(([path, { types }]) => {
    const exported = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(types)));
    return exported.map((symbol) => `${path} ${symbol.name} ${membersOf(symbol).join(' ')}`.trim()).sort();
  });
  const commandLines = (command, path) => [
    [path, ...command.options.map(({ long }) => long)].join(' '),
    ...command.commands.flatMap((child) => commandLines(child, `${path} ${child.name()}`)),
  ];
  // A line may be added, or gain an optional member. Any other change breaks someone's program.
  await expect(`${[...exportLines, ...commandLines(buildProgram(), 'tiptoe')].join('\n')}\n`).toMatchFileSnapshot(
    '__snapshots__/released.txt',
  );
});

test('the tarball works outside the checkout with only its declared dependencies: command, page, imports and types', async () => {
  const project = await createProject({}, 'create table t as select 1 id');
  const { dir } = project;
  await symlink(join(home, 'node_modules'), join(dir, 'node_modules'));
  expect((await readdir(installed)).sort()).toEqual(['LICENSE', 'README.md', 'dist', 'docs', 'package.json']);

  await run('rm', ['tiptoe.yaml'], dir);
  await run(bin, ['init'], dir);
  expect(await run(bin, ['sync'], dir)).toContain('1 read');
  const { url } = await project.serve([], { bin });
  expect(await (await fetch(url)).text()).toContain('<script');

  await writeFile(
    join(dir, 'use.mts'),
    `import { type RelationChangeTokenReader, openLocation } from 'tiptoe-sync';
     import { type ChangesPage, Client, type TiptoeError } from 'tiptoe-sync/client';
     export const tokens: RelationChangeTokenReader = { readRelationTokens: async (all) => all.map(() => null) };
     const location = await openLocation('.');
     const page: ChangesPage = await new Client({ url: '${url}' }).poll({ start: 'beginning' });
     // @ts-expect-error The types are real ones, and not any.
     page.nonsense;
     for (const change of page.blocks.flatMap(({ changes }) => changes)) {
       if (change.op !== 'insert') change.before.properties satisfies object;
       if (change.op !== 'delete') change.after.properties satisfies object;
       // @ts-expect-error A delete has no image after it.
       if (change.op === 'delete') change.after.properties;
       change.before?.properties;
     }
     export const isRewound = ({ details }: TiptoeError) => details.change_cursor_rejection?.reason === 'rewound';
     console.log((await location.sync()).tables[0]?.outcome, page.blocks[0]?.changes.length);
     await location.close();`,
  );
  await run(
    resolve('node_modules/.bin/tsc'),
    [
      'use.mts',
      '--strict',
      '--module',
      'nodenext',
      '--lib',
      'es2022',
      '--target',
      'es2022',
      quickOrSoak('--skipLibCheck', '--skipDefaultLibCheck'),
      '--types',
      'node',
    ],
    dir,
  );
  expect(await run(process.execPath, ['use.mjs'], dir)).toBe('skipped 1\n');
});

// To write the page's output anew: npx vitest run e2e/package -u
test('the tutorial works word for word, and shows what its commands print', async () => {
  const [dir, database] = [await realpath(await tempDir()), await createDatabase()];
  onTestFinished(() => database.drop());
  const page = await readFile('docs/tutorial.md', 'utf8');
  const [BLOCK, COMMAND] = [/(?<=^```console\n)[^]*?(?=^```)/gm, /(?<=^\$ )(?:.*<<'EOF'\n[^]*?^EOF|.*)\n/gm];
  const commands = page.match(BLOCK).flatMap((block) => block.match(COMMAND));
  const PATH = [join(home, 'bin'), process.env.PATH, findBinaries()].filter(Boolean).join(delimiter);
  const env = { ...process.env, PATH, APP_DATABASE_URL: database.url, PSQLRC: '/dev/null' };
  // Each start costs a second, so only the soak leaves every command to the installed package.
  const quicker = `${await residentInBash(env)}
    tiptoe() { if [ "$1" = example ]; then command tiptoe "$@"; else resident "$@"; fi; }\n`;
  const steps = commands.map((command) => `${command}printf '\\0'\n`);
  const script = ['set -eo pipefail; exec 2>&1\n', quickOrSoak(quicker, ''), ...steps].join('');
  const { stdout } = await promisify(execFile)('bash', ['-c', script], { cwd: dir, env }).catch((error) => {
    throw new Error(error.stdout);
  });

  const lifetimes = [...new Set(stdout.match(/\b[\da-f]{16}(?=0{9}\d\b)/g))];
  const outputs = lifetimes
    .reduce((text, lifetime, i) => text.replaceAll(lifetime, ['7c1e5a90b3d24f68', 'e04b9d27a6c15f83'][i]), stdout)
    .replaceAll(dir, '/home/you')
    .replace(/\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d(\.\d+)?/g, (_, between) => `2026-03-04${between}09:00:00`)
    .replace(/ +$/gm, '')
    .split(/(?:(?<=\n)\n)?\0/);
  const replay = (block) => block.match(COMMAND).map((command) => `$ ${command}${outputs.shift()}`);
  await expect(page.replace(BLOCK, (block) => replay(block).join(''))).toMatchFileSnapshot('../docs/tutorial.md');
});

/** npm runs `prepare` even when told to ignore scripts, and a rebuild would pull dist from under the other tests. */
async function withoutScripts(dir) {
  const copy = join(dir, 'checkout');
  await mkdir(copy);
  await run('cp', ['-R', 'LICENSE', 'README.md', 'dist', 'docs', 'src', copy]);
  await writeFile(join(copy, 'package.json'), JSON.stringify({ ...manifest, scripts: {} }));
  return copy;
}
