import { hash32 } from '../support/random.js';
import type { TraceRequest } from './types.js';

interface Conversation {
  id: number;
  requests: number;
  inputTokens: number;
}

/**
 * The whole conversations whose requests come nearest to `share` of all (at least one), in their order.
 * The seed alone ranks the conversations, so a larger share contains every smaller one.
 */
export function sampleRequests(requests: TraceRequest[], share: number, seed: number): TraceRequest[] {
  if (share >= 1) return requests;
  const chosen = new Set<number>();
  let wanted = share * requests.length;
  for (const conversation of ranked(conversationsOf(requests), seed)) {
    if (chosen.size > 0 && wanted < conversation.requests / 2) break;
    chosen.add(conversation.id);
    wanted -= conversation.requests;
  }
  return requests.filter((request) => chosen.has(request.conversation));
}

/** Every conversation, in the order in which a growing share takes them. */
export function conversationOrder(requests: TraceRequest[], seed: number): number[] {
  return ranked(conversationsOf(requests), seed).map((conversation) => conversation.id);
}

function conversationsOf(requests: TraceRequest[]): Conversation[] {
  const conversations = new Map<number, Conversation>();
  for (const { conversation: id, inputTokens } of requests) {
    const known = conversations.get(id);
    if (known) {
      known.requests++;
      known.inputTokens += inputTokens;
    } else {
      conversations.set(id, { id, requests: 1, inputTokens });
    }
  }
  return [...conversations.values()];
}

/** A shuffle of which every leading part has nearly the length mix of the whole. */
function ranked(conversations: Conversation[], seed: number): Conversation[] {
  // Ties go by hash: left in time order, the sample would arrive more evenly than the trace does.
  conversations.sort((a, b) => a.inputTokens - b.inputTokens || hash32(seed, a.id) - hash32(seed, b.id));
  const bits = Math.ceil(Math.log2(conversations.length || 1));
  const slots = new Array<Conversation | undefined>(2 ** bits);
  conversations.forEach((conversation, index) => (slots[scrambledSlot(index, bits, seed)] = conversation));
  return slots.filter((conversation) => conversation !== undefined);
}

/**
 * Reverses the index's bits and flips each at random (a scrambled van der Corput sequence). Of each pair of
 * neighbours one lands in the first half of the slots, of each four one in the first quarter, and so on.
 */
function scrambledSlot(index: number, bits: number, seed: number): number {
  let slot = 0;
  for (let bit = 0; bit < bits; bit++) {
    const flip = hash32(seed, bit, index >> (bit + 1), slot);
    slot = slot * 2 + (((index >> bit) ^ flip) & 1);
  }
  return slot;
}
