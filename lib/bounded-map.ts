/** Sets a key. The latest `limit` keys are always kept, and those set longest ago make room. */
export function putBounded<V>(map: Map<string, V>, key: string, value: V, limit: number): void {
  map.delete(key);
  map.set(key, value);
  for (const old of surplus(map, limit)) map.delete(old);
}

/** The oldest keys past `limit`, once there are a few. Finding the oldest walks over all that were deleted. */
export function surplus<K>(collection: Map<K, unknown> | Set<K>, limit: number): K[] {
  const oldest: K[] = [];
  if (collection.size <= limit + (limit >> 4)) return oldest;
  for (const key of collection.keys()) if (oldest.push(key) === collection.size - limit) break;
  return oldest;
}
