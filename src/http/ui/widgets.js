// Elements and numbers. Every string becomes a text node, so nothing that a client has stored can become markup.

const SVG_TAGS = new Set(['svg', 'path', 'line', 'text']);
const FIRST_ROWS = 200;
// The hash of the page whose every row the reader has asked for.
let unfolded;

export function element(tag, attributes, ...children) {
  const made = document.createElementNS(`http://www.w3.org/${SVG_TAGS.has(tag) ? '2000/svg' : '1999/xhtml'}`, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.flat().filter((child) => child !== null));
  return made;
}

export const faint = (text) => element('span', { class: 'faint' }, text);
export const code = (text) => element('code', {}, text);
export const tableLink = (name) => element('a', { href: `#tables/${encodeURIComponent(name)}` }, name);

export function card(title, notes, ...children) {
  return element('section', {}, element('h2', {}, element('span', {}, title), notes), ...children);
}

export function tiles(pairs) {
  const tile = ([label, value]) => element('section', {}, faint(label), element('strong', {}, value));
  return element('div', { class: 'tiles' }, pairs.map(tile));
}

// Each column is its heading, what it shows of a row, and whether that is a number.
export function grid(rows, columns, ifNone) {
  if (rows.length === 0) return element('p', { class: 'faint' }, ifNone);
  const cell = (tag, isNumber, content) => element(tag, isNumber ? { class: 'number' } : {}, content);
  const head = element('tr', {}, columns.map(([heading, , isNumber]) => cell('th', isNumber, heading)));
  const line = (row) => element('tr', {}, columns.map(([, show, isNumber]) => cell('td', isNumber, show(row))));
  const shown = unfolded === location.hash ? rows : rows.slice(0, FIRST_ROWS);
  const table = element('table', {}, head, shown.map(line));
  const rest = element('button', { type: 'button' }, `Show ${whole(rows.length - shown.length)} more`);
  rest.addEventListener('click', () => {
    unfolded = location.hash;
    rows.slice(shown.length).forEach((row) => table.append(line(row)));
    rest.remove();
  });
  return element('div', { class: 'scroller' }, table, shown.length < rows.length ? rest : null);
}

function scaled(value, base, units) {
  if (value === null || value === undefined) return '–';
  const step = Math.min(units.length - 1, Math.max(0, Math.floor(Math.log(value * 1.0005) / Math.log(base))));
  return `${Number((value / base ** step).toPrecision(3))}${units[step]}`;
}

export const whole = (value) => value?.toLocaleString('en') ?? '–';
export const count = (value) => scaled(value && Math.round(value * 10) / 10, 1000, ['', 'k', 'M', 'G']);
export const bytes = (value) => scaled(value, 1024, [' B', ' KiB', ' MiB', ' GiB', ' TiB', ' PiB']);
export const date = (millis) => new Date(millis).toLocaleString('sv');
export const total = (rows, part) => rows.reduce((sum, row) => sum + part(row), 0);

export function seconds(value) {
  if ((value ?? 0) < 100) return scaled(value && value * 1e6, 1000, [' µs', ' ms', ' s']);
  const [size, unit] = [[86400, 'd'], [3600, 'h'], [60, 'min']].find(([size]) => value >= 1.5 * size);
  return `${Math.round(value / size)} ${unit}`;
}
