// Lines over time, and the map of regions.

import { bytes, card, count, element, faint, tableLink, total, whole } from './widgets.js';

const [WIDTH, HEIGHT, LEFT, TOP, BOTTOM] = [400, 150, 58, 8, 20];
const HEAT = [[203, 222, 238], [250, 214, 105], [238, 125, 44], [178, 24, 43]];
// So that a trickle of requests does not look like a hot spot.
const LEAST_HOT_RATE = 50;

// Each series is its label, and its field in a sample. A null in a sample leaves a gap.
export function chart(title, history, series, format, base = 10) {
  const end = history.at(-1)?.at ?? 0;
  const span = [60, 120, 300].find((span) => span >= end - (history[0]?.at ?? 0)) ?? 300;
  const most = Math.max(0, ...history.flatMap((sample) => series.map(([, field]) => sample[field] ?? 0))) || 1;
  const unit = base ** Math.floor(Math.log(most) / Math.log(base));
  const top = unit * [1, 2, 4, 6, 8, 10].find((times) => times * unit >= most * 0.9999);
  const x = (at) => Math.max(LEFT, WIDTH - ((end - at) / span) * (WIDTH - LEFT));
  const y = (value) => HEIGHT - BOTTOM - (value / top) * (HEIGHT - BOTTOM - TOP);
  const rules = [0, top / 2, top].flatMap((value) => [
    element('line', { x1: LEFT, x2: WIDTH, y1: y(value), y2: y(value) }),
    element('text', { x: LEFT - 6, y: y(value) + 4, 'text-anchor': 'end' }, value === 0 ? '0' : format(value)),
  ]);
  const line = ([, field], index) => {
    const step = (sample, at) => {
      const point = `${x(sample.at)} ${y(sample[field])}`;
      return sample[field] === null ? '' : (history[at - 1]?.[field] ?? null) === null ? `M${point}h0` : `L${point}`;
    };
    return element('path', { class: `series-${index}`, d: history.map(step).join('') });
  };
  const axis = [
    element('text', { x: LEFT, y: HEIGHT - 3 }, `${span / 60} min ago`),
    element('text', { x: WIDTH, y: HEIGHT - 3, 'text-anchor': 'end' }, 'now'),
  ];
  const legend = series.map(([label, field], index) =>
    element('span', { class: `series-${index}` }, `${label} ${format(history.at(-1)?.[field])}`));
  const attributes = { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: 'img', 'aria-label': title };
  const plot = element('svg', attributes, rules, axis, series.map(line));
  return card(title, null, element('p', { class: 'legend' }, legend), plot);
}

export const sizeOf = (run) => run.bytes + run.memstoreMb * 2 ** 20;
export const rateOf = (run) => run.readRate + run.writeRate;

// One strip for each table, with its regions in the order of their keys.
export function regionMap(tables, mostTables) {
  const runs = tables.flatMap((table) => table.runs);
  const hottest = runs.reduce((most, run) => Math.max(most, rateOf(run)), LEAST_HOT_RATE);
  // Rounded, so that tables do not swap places over a few rows.
  const load = (table) => Math.round(total(table.runs, rateOf) / LEAST_HOT_RATE);
  const busiestFirst = tables.toSorted((a, b) => load(b) - load(a));
  const shown = tables.length > mostTables ? busiestFirst.slice(0, mostTables) : tables;
  const scale = element('span', { class: 'scale' });
  scale.style.background = `linear-gradient(to right, ${HEAT.map((color) => `rgb(${color})`)})`;
  const legend = element('span', { class: 'faint' }, 'Width is size. Rows a second: 0', scale, count(hottest));
  const rest = tables.length > shown.length ? faint(`And ${whole(tables.length - shown.length)} quieter tables`) : null;
  const strips = tables.length > 0 ? shown.map((table) => strip(table, hottest)) : faint('No tables yet');
  return card('Regions', legend, strips, rest);
}

function strip({ name, runs }, hottest) {
  const canvas = element('canvas', { role: 'img', 'aria-label': `The regions of ${name}` });
  // An empty region keeps a little width.
  const padding = total(runs, sizeOf) / runs.length / 8 + 1;
  const sum = total(runs, sizeOf) + padding * runs.length;
  const edges = [0];
  for (const run of runs) edges.push(edges.at(-1) + (sizeOf(run) + padding) / sum);
  let boxes = [];
  new ResizeObserver((_, observer) => {
    if (!canvas.isConnected) return observer.disconnect();
    [canvas.width, canvas.height] = [canvas.clientWidth * devicePixelRatio, canvas.clientHeight * devicePixelRatio];
    boxes = runs.map((run, index) => box(run, edges[index] * canvas.width, edges[index + 1] * canvas.width, hottest));
    // The busiest are drawn last, so that one among thousands still shows.
    boxes.sort((a, b) => a.heat - b.heat);
    const pen = canvas.getContext('2d');
    for (const { left, width, heat } of boxes) {
      pen.fillStyle = colorOf(heat);
      pen.fillRect(left, 0, width, canvas.height);
    }
  }).observe(canvas);
  canvas.addEventListener('mousemove', (event) => {
    const x = event.offsetX * devicePixelRatio;
    showTip(event, boxes.findLast(({ left, width }) => left <= x && x <= left + width)?.run);
  });
  canvas.addEventListener('mouseleave', (event) => showTip(event, undefined));
  const regions = total(runs, (run) => run.count);
  const facts = `${whole(regions)} region${regions === 1 ? '' : 's'}, ${bytes(total(runs, sizeOf))}`;
  const label = element('div', {}, tableLink(name), element('p', { class: 'faint' }, facts));
  return element('div', { class: 'strip' }, label, canvas);
}

function box(run, start, end, hottest) {
  const heat = Math.sqrt(rateOf(run) / hottest);
  const width = Math.round(end) - Math.round(start);
  const least = heat > 0.5 ? 5 * devicePixelRatio : 1;
  const drawn = Math.max(least, width > 3 ? width - 1 : width);
  return { run, heat, width: drawn, left: Math.max(0, Math.round(start) - Math.max(0, drawn - width) / 2) };
}

function colorOf(heat) {
  const place = heat * (HEAT.length - 1);
  const low = Math.min(Math.floor(place), HEAT.length - 2);
  return `rgb(${HEAT[low].map((part, index) => part + (HEAT[low + 1][index] - part) * (place - low))})`;
}

export function showTip(event, run) {
  const tip = document.getElementById('tip');
  tip.hidden = run === undefined;
  if (tip.hidden) return;
  tip.textContent = [
    `From ${run.start || 'the start'}\nto ${run.end || 'the end'}`,
    `${run.count > 1 ? `${run.count} regions, ` : ''}${bytes(sizeOf(run))}, ${run.node}`,
    `${count(run.readRate)} rows read and ${count(run.writeRate)} written a second`,
  ].join('\n');
  tip.style.left = `${Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 12)}px`;
  tip.style.top = `${event.clientY + 16}px`;
}
