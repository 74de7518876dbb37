import { baselineOf, canonicalArgs, canonicalSpace } from '../engines/config.js';
import { canonicalJson, isMap } from '../support/plain-data.js';
import type { Spec } from './schema.js';

/** One line for each key that differs, such as `slo.tpot_ms: 40 -> 50`. Order and a flag's spelling do not count. */
export function specDifferences(a: Spec, b: Spec): string[] {
  return differences(respelled(a), respelled(b), []);
}

function respelled(spec: Spec): Spec {
  const { engine, search } = spec;
  const roles = Object.entries(engine.roles ?? {}).map(([name, role]) => {
    const args =
      name === 'router' ? baselineOf(spec).roles.router?.args : canonicalArgs(engine.kind, role?.args ?? {});
    return [name, { ...role, args }] as const;
  });
  return {
    ...spec,
    engine: { ...engine, args: canonicalArgs(engine.kind, engine.args), roles: Object.fromEntries(roles) },
    search: { ...search, space: search.space && canonicalSpace(engine.kind, search.space) },
  };
}

function differences(a: unknown, b: unknown, path: string[]): string[] {
  if (isMap(a) && isMap(b)) {
    return Object.keys({ ...a, ...b }).flatMap((name) => differences(a[name], b[name], [...path, name]));
  }
  const [from, to] = [a, b].map((value) =>
    value === undefined || value === null ? 'not set' : canonicalJson(value),
  );
  return from === to ? [] : [`${path.join('.')}: ${from} -> ${to}`];
}
