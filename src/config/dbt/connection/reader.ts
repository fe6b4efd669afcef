import type { Profile } from '../profile.js';
import type { Section } from '../section.js';

/** Turns a target of one dbt adapter into the settings of tiptoe's. */
export interface ConnectionReader {
  /** For each setting, how to get it. One that tiptoe.yaml replaces is never asked for. */
  settings(output: Section, profile: Profile, overridden: string[]): Record<string, () => string | undefined>;
  /** The setting that chooses the database. */
  databaseSetting: string;
  /** The database's name, as the manifest would give it, from that setting's value. */
  databaseName(setting: string): string | undefined;
}
