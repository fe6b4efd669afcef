// Names and limits that server and client share. The client imports this, so it imports nothing.

export const CONTRACT_HEADER = 'Tiptoe-Http-Api';
export const CONTRACT_VERSION = 1;
/** Lets a client pick a wait that the server will accept. */
export const MAX_WAIT_HEADER = 'Tiptoe-Max-Wait';

export const MAIN_BRANCH = 'main';
export const DEFAULT_PAGE_CHANGES = 1000;
export const MAX_PAGE_CHANGES = 8192;
/** For look-ups and diffs, which people read. */
export const DEFAULT_PAGE_ROWS = 100;
export const MAX_IDS = 100;
/** How much of an id an error quotes. */
export const LONGEST_ID_SHOWN = 120;
export const PAGE_BYTES = 4 * 2 ** 20;

export const KINDS = ['node', 'edge'] as const;
export const OPS = ['insert', 'update', 'delete'] as const;
export const DIRECTIONS = ['out', 'in'] as const;
export const ACTIONS = ['read', 'export', 'sync', 'branch', 'status', 'query'] as const;

export type Kind = (typeof KINDS)[number];
export type Op = (typeof OPS)[number];
export type Direction = (typeof DIRECTIONS)[number];
export type Action = (typeof ACTIONS)[number];
