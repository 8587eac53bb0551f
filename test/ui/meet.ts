import { type PeerOptions, World } from "../support/memory/world.ts";
import { Person } from "./screen.ts";

/** "planner" has the picker open. */
export async function meet(...others: (string | PeerOptions)[]) {
  const world = new World();
  const [planner, ...peers] = await world.joinAll("planner", ...others);
  const person = new Person(planner.conversation);
  const press = async (...keys: string[]) => {
    person.press(...keys);
    await world.pass(1);
    return person.sees;
  };
  person.open();
  await press();
  const reopen = () => {
    person.overlay.dispose();
    person.open();
    return press();
  };
  return { world, planner, peers, person, press, reopen };
}
