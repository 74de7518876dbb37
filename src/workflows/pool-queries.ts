import { defineQuery } from '@temporalio/workflow';
import type { PackedPool } from '../fleet/packed-pool.js';
import type { LeaseRequest } from '../study/fleet.js';

// What redline itself asks a pool. The plain `pool` query is for people, and outgrows a payload on a large fleet.

export const packedPoolQuery = defineQuery<PackedPool>('packedPool');
export const hasRoomQuery = defineQuery<boolean, [Pick<LeaseRequest, 'needs' | 'alone'>]>('hasRoom');
