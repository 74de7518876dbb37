import { maxBy } from '../../support/numbers.js';
import type { Fields } from '../fields.js';
import type { TraceFormat, TraceRow } from './format.js';

const MAX_DEPTH = 16;

/** One record is one agent's conversation, with its sub-agents. All must have the block size of the first. */
export function weka(blockTokens = 64): TraceFormat {
  return {
    name: 'weka',
    fields: ['requests'],
    blockTokens,
    read(fields) {
      if (fields.has('block_size') && fields.tokens('block_size') !== blockTokens) {
        fields.refuse('block_size', `${blockTokens}, as in the first conversation`);
      }
      const turns: TraceRow[] = [];
      readAgent(fields, { startS: 0, caller: undefined, depth: 0 }, turns);
      return { turns, localBlocks: fields.id('hash_id_scope') !== 'global' };
    },
  };
}

/** Adds an agent's requests to `turns`, and returns its last. */
function readAgent(
  agent: Fields,
  { startS, caller, depth }: { startS: number; caller: TraceRow | undefined; depth: number },
  turns: TraceRow[],
): TraceRow | undefined {
  let own: TraceRow | undefined;
  let helpers: TraceRow[] = [];
  const items = agent.list('requests').map((item) => ({ item, timeS: startS + item.number('t') }));
  for (const { item, timeS } of items.sort((a, b) => a.timeS - b.timeS)) {
    if (item.id('type') === 'subagent') {
      if (depth === MAX_DEPTH) item.refuse('requests', `sub-agents nested at most ${MAX_DEPTH} deep`);
      const last =
        depth < MAX_DEPTH &&
        readAgent(item, { startS: timeS, caller: own ?? caller, depth: depth + 1 }, turns);
      if (last) helpers.push(last);
      continue;
    }
    // It waits for what ended last before it: the agent's own turn, or a sub-agent whose result it may need.
    const ended = helpers.filter((helper) => endS(helper) <= timeS);
    const before = maxBy(own ? [own, ...ended] : ended, endS) ?? caller;
    const stated = before === own ? item.span('think_time', 's') : undefined;
    const turn: TraceRow = {
      timeS,
      inputTokens: item.tokens('in'),
      outputTokens: item.tokens('out'),
      id: String(turns.length),
      parent: before?.id,
      thinkS: stated,
      elapsedS: item.span('api_time', 's'),
      blocks: item.blockIds('hash_ids'),
    };
    turns.push(turn);
    if (turn.inputTokens === 0 || turn.outputTokens === 0) continue;
    own = turn;
    helpers = helpers.filter((helper) => !ended.includes(helper));
  }
  return own;
}

function endS({ timeS, elapsedS = 0 }: TraceRow): number {
  return timeS + elapsedS;
}
