import { asNumber } from '../engines/flags.js';
import type { FlagValue } from '../spec/schema.js';
import { type Config, type Knob, type KnobChange, sameValue } from '../study/config.js';
import type { Study } from '../study/study.js';
import { knobFor, meaningOf, type Shift, shiftOf, valueOf } from './knobs.js';

/** A way to leave a config: one knob up or down, or tensor parallelism traded for data parallelism. */
export type MoveKind = Shift | 'trade tensor for data' | 'trade data for tensor';

/** The configs of the space that lie in one direction from a config. */
export interface Move {
  kind: MoveKind;
  knob: Knob;
  /** Nearest first. Each step holds its changes from the starting config. */
  steps: KnobChange[][];
}

export function movesFrom(study: Study, config: Config): Move[] {
  const single = Object.entries(study.space).flatMap(([knob, values]) => {
    const from = valueOf(study, config, knob);
    const others = values.filter((value) => !sameValue(value, from));
    return directions(from, others).map((targets) => targets.map((to): KnobChange => ({ knob, from, to })));
  });
  const moves = single.flatMap((changes): Move[] => {
    const [first] = changes;
    return first ? [{ kind: shiftOf(study, first), knob: first.knob, steps: changes.map((c) => [c]) }] : [];
  });
  return [...moves, ...moves.flatMap((move) => tradeFor(study, config, move))];
}

/** Numbers lie above or below the present value. Any other value is a direction of its own. */
function directions(from: FlagValue, others: FlagValue[]): FlagValue[][] {
  const isNumber = (value: FlagValue): boolean => typeof asNumber(value) === 'number';
  if (typeof from !== 'number') return others.map((value) => [value]);
  const numbers = others.filter(isNumber).sort((a, b) => Number(a) - Number(b));
  return [
    numbers.filter((value) => Number(value) > from),
    numbers.filter((value) => Number(value) < from).reverse(),
    ...others.filter((value) => !isNumber(value)).map((value) => [value]),
  ];
}

/** A move of the tensor-parallel size, with the data-parallel size following so that the GPUs stay the same. */
function tradeFor(study: Study, config: Config, move: Move): Move[] {
  if (meaningOf(study, move.knob) !== 'tensor_parallel') return [];
  const knob = knobFor(study, 'data_parallel', move.knob);
  const from = valueOf(study, config, knob);
  const steps = move.steps.flat().flatMap((tensor) => {
    const wanted = (Number(tensor.from) * Number(from)) / Number(tensor.to);
    const to = study.space[knob]?.find((value) => sameValue(value, wanted));
    return to === undefined ? [] : [[tensor, { knob, from, to }]];
  });
  const kind = move.kind === 'tensor_parallel up' ? 'trade data for tensor' : 'trade tensor for data';
  return steps.length > 0 ? [{ kind, knob: move.knob, steps }] : [];
}
