import { settings } from '../../adapters/snowflake/settings.js';

const REQUIRED = ['ACCOUNT', 'USER', 'DATABASE', 'WAREHOUSE'];
const CREDENTIALS = ['PRIVATE_KEY_PATH', 'PRIVATE_KEY', 'TOKEN', 'OAUTH_TOKEN', 'PASSWORD'];
const OPTIONAL = ['ROLE', 'ACCESS_URL', 'PRIVATE_KEY_PASSPHRASE'];

const variable = (name) => `SNOWFLAKE_${name}`;
const valueOf = (name) => process.env[variable(name)] || undefined;

/** One line that says what is missing from the environment, or nothing. */
export function missingVariables() {
  const missing = REQUIRED.filter((name) => !valueOf(name)).map(variable);
  if (!CREDENTIALS.some(valueOf)) missing.push(`one of ${CREDENTIALS.map(variable).join(', ')}`);
  return (
    missing.length > 0 &&
    `test:live needs your own Snowflake account. Set ${missing.join(', ')}. See docs/snowflake.md.`
  );
}

export function liveSettings(schema) {
  const entries = [...REQUIRED, ...CREDENTIALS, ...OPTIONAL].map((name) => [name.toLowerCase(), valueOf(name)]);
  return settings.parse({ ...Object.fromEntries(entries), schema });
}
