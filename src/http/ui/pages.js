// Each page asks for what it shows, and returns its elements.

import { chart, rateOf, regionMap, sizeOf } from './charts.js';
import {
  bytes, card, code, count, date, element, faint, grid, seconds, tableLink, tiles, total, whole,
} from './widgets.js';

export async function ask(path) {
  const answer = await fetch(`api/${path}`);
  if (!answer.ok) throw new Error((await answer.text()) || answer.statusText);
  return answer.json();
}

// By path.
const lastCounts = new Map();

// The server counts rows, so a rate takes two answers.
async function askForRegions(path) {
  const { at, tables } = await ask(path);
  const [before, runs] = [lastCounts.get(path), tables.flatMap((table) => table.runs)];
  lastCounts.set(path, { at, byId: new Map(runs.map((run) => [run.id, run])) });
  // The server may have restarted, or the page been out of sight.
  if (before === undefined || at < before.at || at > before.at + 30) {
    await new Promise((resume) => setTimeout(resume, 400));
    return askForRegions(path);
  }
  for (const run of runs) {
    const since = (field) => run[field] - (before.byId.get(run.id)?.[field] ?? run[field]);
    const rate = (field) => Math.max(0, since(field) / (at - before.at) || 0);
    Object.assign(run, { readRate: rate('read'), writeRate: rate('written') });
  }
  return tables;
}

const REGION_COLUMNS = [
  ['From', (run) => (run.start ? code(run.start) : faint('the start'))],
  ['To', (run) => (run.end ? code(run.end) : faint('the end'))],
  ['Node', (run) => run.node],
  ['Files', (run) => whole(run.files), true],
  ['Size', (run) => bytes(sizeOf(run)), true],
  ['Read/s', (run) => count(run.readRate), true],
  ['Written/s', (run) => count(run.writeRate), true],
];

const settings = (pairs) => pairs.map(([name, value]) => element('code', { class: 'setting' }, `${name} = ${value}`));

async function overview({ history, memory, uptime, isBucket }) {
  const [tables, nodes] = await Promise.all([askForRegions('regions'), ask('nodes')]);
  const runs = tables.flatMap((table) => table.runs);
  const charts = [
    chart('Calls a second', history, [['All', 'calls'], ['Failed', 'failed']], count),
    chart('Rows a second', history, [['Read', 'read'], ['Written', 'written']], count),
    chart('Latency', history, [['Median', 'p50'], ['p99', 'p99']], seconds),
    chart('Cached blocks a second', history, [['Hits', 'hits'], ['Misses', 'misses']], count),
    chart(`Memory, of ${bytes(memory)}`, history, [['Cache', 'cache'], ['Memstores', 'memstore']], bytes, 2),
    isBucket
      ? chart('Bucket requests a second', history, [['GET', 'bucketGets'], ['Other', 'bucketOthers']], count)
      : null,
  ];
  const live = nodes.filter((node) => node.state !== 'Dead').length;
  return [
    tiles([
      ['Nodes', whole(live)],
      ['Tables', whole(tables.length)],
      ['Regions', whole(total(runs, (run) => run.count))],
      ['In files', bytes(total(runs, (run) => run.bytes))],
      ['Rows a second', count(total(runs, rateOf))],
      ['Up for', seconds(Math.round(uptime))],
    ]),
    regionMap(tables, 5),
    live > 1 ? faint('The charts are of this node alone. See Nodes for the others.') : null,
    element('div', { class: 'charts' }, charts),
  ];
}

async function regions() {
  const tables = await askForRegions('regions');
  const runs = tables.flatMap(({ name, runs }) => runs.map((run) => ({ ...run, name })));
  const busiest = runs.filter((run) => rateOf(run) > 0).sort((a, b) => rateOf(b) - rateOf(a)).slice(0, 15);
  const columns = [['Table', (run) => tableLink(run.name)], ...REGION_COLUMNS];
  return [regionMap(tables, 100), card('The busiest', null, grid(busiest, columns, 'None is being read or written'))];
}

async function tables(_, name) {
  const all = await ask('tables');
  if (name !== undefined) return table(name, all.find((table) => table.name === name));
  return [card('Tables', null, grid(all, [
    ['Name', (table) => tableLink(table.name)],
    ['State', (table) => (table.isEnabled ? 'Enabled' : faint('Disabled'))],
    ['Families', (table) => code(table.families.map((family) => family.name).join(', '))],
    ['Regions', (table) => whole(table.regions), true],
    ['Files', (table) => whole(table.files), true],
    ['In files', (table) => bytes(table.bytes), true],
  ], 'No tables yet'))];
}

async function table(name, table) {
  if (table === undefined) return [card(name, null, faint('There is no such table'))];
  const found = await askForRegions(`regions/${encodeURIComponent(name)}`);
  const families = [['Family', (family) => code(family.name)], ['Settings', (family) => settings(family.settings)]];
  return [
    card(name, faint(table.isEnabled ? 'Enabled' : 'Disabled'),
      settings(table.settings), grid(table.families, families)),
    regionMap(found, 1),
    card('In the order of their keys', null, grid(found[0]?.runs ?? [], REGION_COLUMNS, 'No regions')),
  ];
}

async function nodes() {
  const link = ({ address, host, httpPort, isThis }) => {
    const href = `${location.protocol}//${host?.includes(':') ? `[${host}]` : host}:${httpPort}/`;
    if (isThis) return [address, faint(' (this one)')];
    return host === undefined ? address : element('a', { href }, address);
  };
  const all = await ask('nodes');
  const note = all.some((node) => node.isThis && node.isMaster) ? null : faint('The master also lists the dead');
  return [card('Nodes', note, grid(all, [
    ['Address', link],
    ['Role', (node) => (node.isMaster ? 'Master' : '')],
    ['State', ({ state }) => element('span', { class: state === 'Serving' ? '' : 'bad' }, state)],
    ['Started', (node) => date(node.started)],
    ['Regions', (node) => whole(node.regions), true],
    ['Rows/s', (node) => count(node.rate), true],
    ['Memory', ({ usedMb, maxMb }) => (maxMb ? `${bytes(usedMb * 2 ** 20)} of ${bytes(maxMb * 2 ** 20)}` : '–'), true],
  ]))];
}

async function activity() {
  const { now, tasks, slowCalls } = await ask('activity');
  const state = (task) =>
    ({ RUNNING: 'Running', COMPLETE: 'Done' })[task.state] ?? element('span', { class: 'bad' }, task.status);
  tasks.sort((a, b) => (b.end ?? now) - (a.end ?? now));
  return [
    card('Slow and large calls', faint('The latest on this node'), grid(slowCalls, [
      ['When', (call) => date(call.start)],
      ['Method', (call) => call.method],
      ['Of', (call) => code(call.what ?? '')],
      ['Client', (call) => `${call.user} at ${call.client}`],
      ['Time', (call) => `${whole(call.millis)} ms`, true],
      ['Answer', (call) => bytes(call.bytes), true],
    ], 'None since the start')),
    card('Flushes, compactions and long calls', faint('Of the last minute on this node'), grid(tasks, [
      ['Started', (task) => date(task.start)],
      ['What', (task) => code(task.what)],
      ['State', state],
      ['Time', (task) => `${whole((task.end ?? now) - task.start)} ms`, true],
    ], 'None')),
  ];
}

async function snapshots() {
  return [card('Snapshots', faint('They share their files with their tables'), grid(await ask('snapshots'), [
    ['Name', (snapshot) => snapshot.name],
    ['Table', (snapshot) => tableLink(snapshot.table)],
    ['Taken', (snapshot) => date(snapshot.created)],
    ['Expires', ({ created, ttl }) => (ttl > 0 ? date(created + ttl * 1000) : faint('Never'))],
    ['Regions', (snapshot) => whole(snapshot.regions), true],
    ['Size', (snapshot) => bytes(snapshot.bytes), true],
  ], 'No snapshots'))];
}

export const PAGES = new Map(Object.entries({ overview, regions, tables, nodes, activity, snapshots }));
