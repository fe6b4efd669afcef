import { refusal } from '../refusal.js';
import type { Destination } from './connection/index.js';
import { comparable } from './identifiers.js';
import type { Manifest, ModelNode } from './manifest.js';

/**
 * Refuses a manifest that dbt cannot have written for this target, and returns warnings for one that only looks so.
 * A manifest does not name its target, so nothing here proves a match.
 */
export function checkOrigin(manifest: Manifest, own: Destination, others: Destination[]): string[] {
  const difference = differenceFrom(own, manifest);
  if (!difference) return [];
  const likely = others.filter((other) => !differenceFrom(other, manifest)).map(({ target }) => target);
  const builtFor = likely.length > 0 ? `the dbt target ${likely.join(' or ')}` : 'another dbt target';
  const problem = `built for ${builtFor}, not for ${own.target}: ${difference.text}`;
  const cure =
    `Run \`dbt parse --target ${own.target} --target-path target/${own.target}\`, ` +
    'and name the manifest.json it writes with `dbt: { manifest: FILE }`.';
  if (difference.isProof) throw refusal(`${manifest.path} was ${problem}`, cure);
  return likely.length > 0 ? [`${manifest.path} may have been ${problem}. ${cure}`] : [];
}

/** The databases of the models that ask for none of their own. */
export function defaultDatabases(models: ModelNode[]): string[] {
  return models.flatMap(({ database, config }) =>
    database && !config?.database && !config?.target_database ? database : [],
  );
}

/** What the target's schema may have been. dbt appends a custom schema to it or, in its other stock rule, may ignore one. */
function defaultSchemas(models: ModelNode[]): string[] {
  return models.flatMap(({ schema, config }) => {
    if (config?.target_schema) return [];
    if (!config?.schema) return schema;
    const suffix = `_${config.schema.trim()}`;
    return schema.endsWith(suffix) ? [schema.slice(0, -suffix.length), schema] : [];
  });
}

function differenceFrom(target: Destination, manifest: Manifest): { text: string; isProof: boolean } | undefined {
  if (manifest.adapter && manifest.adapter !== target.adapter) {
    return { text: `its adapter is ${manifest.adapter}`, isProof: true };
  }
  const shown = { database: defaultDatabases(manifest.models), schema: defaultSchemas(manifest.models) };
  const differences = (['database', 'schema'] as const).flatMap((part) => {
    const [wanted, [found]] = [target[part], shown[part]];
    if (
      wanted === undefined ||
      found === undefined ||
      shown[part].some((name) => comparable(name) === comparable(wanted))
    )
      return [];
    return { text: `its default ${part} is ${found}`, isProof: !manifest.hasOwnNaming[part] };
  });
  return differences.find(({ isProof }) => isProof) ?? differences[0];
}
