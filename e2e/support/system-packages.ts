import { spawnSync } from 'node:child_process';
import { existsSync, rmSync, writeFileSync } from 'node:fs';

/** Debian's packages ask this script before they start a service; 101 means no. */
const SERVICE_POLICY = '/usr/sbin/policy-rc.d';

/** Installs a package with apt and starts none of its services. Gives false where it may not: without root or apt. */
export function installDebianPackage(name) {
  if (process.getuid?.() !== 0 || !existsSync('/usr/bin/apt-get')) return false;
  console.error(`Installing Debian's ${name} package for the tests`);
  const ownsPolicy = !existsSync(SERVICE_POLICY);
  if (ownsPolicy) writeFileSync(SERVICE_POLICY, '#!/bin/sh\nexit 101\n', { mode: 0o755 });
  try {
    // One unreachable repository fails the update, yet the package may be in another.
    aptGet('update');
    const { status, stderr } = aptGet('install', '--yes', '--no-install-recommends', name);
    if (status !== 0) throw new Error(`Could not install ${name} with apt-get: ${stderr.trim().split('\n').at(-1)}`);
    return true;
  } finally {
    if (ownsPolicy) rmSync(SERVICE_POLICY);
  }
}

function aptGet(...args) {
  const env = { ...process.env, DEBIAN_FRONTEND: 'noninteractive' };
  return spawnSync('apt-get', ['-qq', '-o', 'DPkg::Lock::Timeout=300', ...args], { env, encoding: 'utf8' });
}
