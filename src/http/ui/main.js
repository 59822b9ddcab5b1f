// Shows the page that the address names, and draws it anew every two seconds.

import { showTip } from './charts.js';
import { ask, PAGES } from './pages.js';

const PERIOD_MS = 2000;
const [main, place, trouble] = ['main', '#place', '#trouble'].map((selector) => document.querySelector(selector));
let round = 0;

async function draw(isNewPage) {
  const own = ++round;
  const [, named, rest] = location.hash.match(/^#?([^/]*)(?:\/(.*))?/);
  const name = PAGES.has(named) ? named : 'overview';
  for (const link of document.querySelectorAll('nav a')) link.ariaCurrent = link.hash === `#${name}` ? 'page' : null;
  // Text that is selected is about to be copied.
  if (isNewPage || (!document.hidden && getSelection().isCollapsed)) {
    try {
      const server = await ask('server');
      const elements = await PAGES.get(name)(server, rest && decodeURIComponent(rest));
      if (own !== round) return;
      if (isNewPage) showTip(null, undefined);
      main.replaceChildren(...elements.filter((element) => element !== null));
      main.dataset.page = location.hash;
      place.textContent = `${server.location} · ${server.address} · ${server.version}`;
      trouble.textContent = server.trouble;
    } catch (error) {
      trouble.textContent = `The server does not answer: ${error.message}`;
    }
    trouble.hidden = trouble.textContent === '';
  }
  setTimeout(() => own === round && draw(false), PERIOD_MS);
}

addEventListener('hashchange', () => draw(true));
draw(true);
