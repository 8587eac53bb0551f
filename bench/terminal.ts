import { getMarkdownTheme } from "@mariozechner/pi-coding-agent";
import { Box, Container, Markdown } from "@mariozechner/pi-tui";
import { inline, mailOf, Person, theme } from "../test/ui/screen.ts";
import { type Bench, textOf, timeEach } from "./support/bench.ts";
import { Parley } from "./support/parley.ts";

const WIDTH = 120;

export default async function terminal(bench: Bench): Promise<void> {
  await picker(bench);
  await transcript(bench);
}

/** On a real broker. Each figure ends with the lines that Pi would draw. */
async function picker(bench: Bench): Promise<void> {
  const [large, small] = [await personAmong(bench, 1000), await personAmong(bench, 100)];
  const draws = (person: Person, text: string): boolean => person.overlay.render(WIDTH).join("").includes(text);
  const open = async (person: Person): Promise<void> => {
    person.overlay.dispose();
    person.open();
    while (!draws(person, "type to filter")) await new Promise(setImmediate);
  };
  const measures = {
    "Open the picker": (person: Person) => timeEach(10, () => open(person)),
    "One key in the picker's filter": async (person: Person) => {
      await open(person);
      const keys = [..."session42", "\x15"];
      return timeEach(5 * keys.length, (index) => {
        person.press(keys[index % keys.length] as string);
        if (!draws(person, "→")) throw new Error("The filter matched nothing");
      });
    },
  };
  for (const [name, measure] of Object.entries(measures)) {
    await bench.compare({
      name: `${name}, 1,000 sessions`,
      unit: "ms",
      ours: () => measure(large),
      baseline: () => measure(small),
      baselineName: "100 sessions",
      atMost: 10,
    });
  }
}

async function personAmong(bench: Bench, sessions: number): Promise<Person> {
  const network = new Parley(await bench.sandbox());
  bench.defer(() => network.stop());
  const self = await network.join();
  await network.joinMany(sessions - 1);
  const person = new Person(self.conversation);
  bench.defer(() => person.overlay.dispose());
  return person;
}

/** What Pi draws for a message that has no renderer. */
function piBox(text: string): Box {
  const box = new Box(1, 1, (line) => theme.bg("customMessageBg", line));
  box.addChild(new Markdown(text, 0, 0, getMarkdownTheme()));
  return box;
}

/** Pi remembers the widths of lines, so repeated ones would flatter it. */
function distinctLines(bytes: number): string {
  return textOf(bytes).replace(/^The/gm, (_word, at: number) => at.toString(36).slice(-3));
}

async function transcript(bench: Bench): Promise<void> {
  const makers = [(text: string) => inline([mailOf(text)]), piBox] as const;
  const compare = (name: string, measure: (make: (typeof makers)[number]) => Promise<number>): Promise<void> =>
    bench.compare({
      name,
      unit: "ms",
      ours: () => measure(makers[0]),
      baseline: () => measure(makers[1]),
      baselineName: "Pi's own box",
    });
  for (const count of [500, 5000]) {
    const filled = (make: (typeof makers)[number]): Container => {
      const all = new Container();
      for (let index = 0; index < count; index++) all.addChild(make(`${index}: ${textOf(200)}`));
      return all;
    };
    const messages = `${count.toLocaleString("en")} messages`;
    await compare(`First draw, ${messages}`, (make) => timeEach(1, () => filled(make).render(WIDTH)));
    await compare(`Redraw, ${messages}`, (make) => {
      const all = filled(make);
      return timeEach(21, () => all.render(WIDTH));
    });
  }
  const [huge, small] = [distinctLines(1024 * 1024), distinctLines(32 * 1024)];
  for (const expanded of [false, true]) {
    const draw = (text: string) => () => timeEach(21, () => inline([mailOf(text)], { expanded }).render(WIDTH));
    await bench.compare({
      name: `Draw a 1 MiB body, ${expanded ? "expanded" : "collapsed"}`,
      unit: "ms",
      ours: draw(huge),
      baseline: draw(small),
      baselineName: "32 KiB",
      atMost: 4,
    });
  }
}
