import type { Env } from '../spec/schema.js';

/** The engine binds the host's loopback, and its ranks share memory. */
export const HOST_NAMESPACES = ['--network', 'host', '--ipc', 'host'];

/** At the same path as on the host. Docker reads the option as a row of CSV. */
export function bind(path: string, readOnly: boolean): string[] {
  const field = (text: string): string => (/[",\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  return [
    '--mount',
    ['type=bind', `source=${path}`, `target=${path}`, ...(readOnly ? ['readonly'] : [])].map(field).join(','),
  ];
}

/** A snapshot in the hub's cache holds only links to files beside it. */
export function withLinkedFiles(path: string): string {
  return path.replace(/(\/models--[^/]+)\/snapshots\/.*/, '$1');
}

/** A value from the host goes by name, as every account can read a command line. */
export function variables(env: Env): string[] {
  return Object.entries(env).flatMap(([name, value]) => {
    if (typeof value !== 'object') return ['--env', `${name}=${value}`];
    return 'unset' in value ? [] : ['--env', name];
  });
}

/** The variables that docker's client needs, to hand them on by name. */
export function fromHost(env: Env): Env {
  return Object.fromEntries(
    Object.entries(env).filter(([, value]) => typeof value === 'object' && 'from_env' in value),
  );
}
