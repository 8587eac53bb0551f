/** The request cannot be decided yet. Its connection's queue stops, and tries it again shortly. */
export const HOLD = "hold";
export type Hold = typeof HOLD;
