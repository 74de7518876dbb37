import {
  condition,
  continueAsNew,
  getExternalWorkflowHandle,
  setCurrentDetails,
  setHandler,
  sleep,
  workflowInfo,
} from '@temporalio/workflow';
import { packPool, unpackPool, type PackedPool } from '../fleet/packed-pool.js';
import { dropUnreachable, emptyPool, expire, isNews, recordReport, release } from '../fleet/pool.js';
import type { PoolGrant } from '../fleet/pool.js';
import { hasRoom, type Ruling } from '../fleet/schedule.js';
import { leaseSignal, poolQuery, releaseSignal, reportSignal, requestSignal } from './messages.js';
import type { LeaseNews } from './messages.js';
import { hasRoomQuery, packedPoolQuery } from './pool-queries.js';
import { decide } from './proxies.js';

const EXPIRY_TICK = '10s';
/** A replay packs every host again for each round of rulings. Beyond this many, it would hold up grants. */
const MAX_HOST_ROUNDS = 20_000;

/** Grants the GPUs of one kind to trials. Hosts' reports start it, and it ends once nobody needs it. */
export async function pool(carried?: PackedPool): Promise<void> {
  const state = carried ? unpackPool(carried) : emptyPool();
  let changed = true;
  let unsent = 0;
  let hostRounds = 0;

  function tell(holder: string, news: LeaseNews): void {
    unsent++;
    void getExternalWorkflowHandle(holder)
      .signal(leaseSignal, news)
      // The holder is gone, as after a terminate.
      .catch(() => change(() => release(state, news.id)))
      .finally(() => unsent--);
  }

  /** Requests are ruled on again if the edit `matters`, or ends a grant. */
  function change(edit: () => PoolGrant[] | void, matters = true): void {
    const ended = edit() ?? [];
    for (const { holder, id } of ended) tell(holder, { id, lost: true });
    changed ||= matters || ended.length > 0;
  }

  function apply(ruling: Ruling): void {
    const request = state.waiting.find(({ id }) => id === ruling.id);
    if (!request) return;
    const { holder, alone } = request;
    if ('grant' in ruling) {
      const grants = [ruling.grant, ...(ruling.peers ?? [])];
      // A host was dropped while the ruling was made; the next round rules again.
      if (!grants.every((grant) => state.hosts.some(({ host }) => host === grant.host))) return;
      release(state, request.id);
      for (const grant of grants)
        state.grants.push({ ...grant, holder, alone, granted_at: Date.now(), taken: false });
      tell(holder, ruling);
    } else if (request.told !== ruling.reason) {
      request.told = ruling.reason;
      tell(holder, ruling);
    }
  }

  setHandler(poolQuery, () => state, { description: 'The hosts, the grants and the waiting requests' });
  setHandler(packedPoolQuery, () => packPool(state));
  setHandler(hasRoomQuery, (wanted) => hasRoom(state, wanted));
  setHandler(reportSignal, (report) =>
    change(() => recordReport(state, report, Date.now()), isNews(state, report)),
  );
  setHandler(requestSignal, (request) => {
    const known = [...state.waiting, ...state.grants].some(({ id }) => id === request.id);
    if (!known) change(() => void state.waiting.push(request));
  });
  setHandler(releaseSignal, ({ id, unreachable }) =>
    change(() => {
      release(state, id);
      return unreachable === undefined ? [] : dropUnreachable(state, unreachable, Date.now());
    }),
  );
  void (async () => {
    for (;;) {
      await sleep(EXPIRY_TICK);
      change(() => expire(state, Date.now()));
    }
  })().catch(() => undefined);

  for (;;) {
    await condition(() => changed || workflowInfo().continueAsNewSuggested);
    changed = false;
    if (state.waiting.length > 0) {
      hostRounds += state.hosts.length;
      (await decide.scheduleLeases(packPool(state))).forEach(apply);
    }
    const { hosts, grants, waiting } = state;
    setCurrentDetails(`${hosts.length} hosts, ${grants.length} leases, ${waiting.length} waiting`);
    if (workflowInfo().continueAsNewSuggested || hostRounds > MAX_HOST_ROUNDS) {
      await condition(() => unsent === 0);
      await continueAsNew<typeof pool>(packPool(state));
    }
    if (hosts.length + waiting.length + unsent === 0) return;
  }
}
