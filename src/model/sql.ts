export function quoteName(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

/** A standard SQL literal. Snowflake also treats a backslash as an escape, so it has its own. */
export function quoteText(text: string): string {
  return `'${text.replaceAll("'", "''")}'`;
}
