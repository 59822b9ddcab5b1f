// Has Chromium open each page, and prints its text. Fails at any error in the console, and at any request elsewhere.
// usage: node drive.js CHROMIUM URL SCREENSHOT_FOLDER PAGE...

import { chromium } from 'playwright-core';

const [executablePath, url, folder, ...pages] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath, args: ['--no-proxy-server'] });
const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
const faults = [];
page.on('console', (message) => ['error', 'warning'].includes(message.type()) && faults.push(message.text()));
page.on('pageerror', (error) => faults.push(error.message));
page.on('dialog', (dialog) => faults.push(`a dialog: ${dialog.message()}`) && dialog.dismiss());
page.on('request', (request) => request.url().startsWith(url) || faults.push(`a request for ${request.url()}`));

for (const name of pages) {
  await page.goto(`${url}#${name}`);
  await page.waitForSelector(`main[data-page="#${name}"]`);
  // A second drawing has rates over a whole period.
  await page.waitForResponse('**/api/server');
  await page.waitForTimeout(500);
  await page.screenshot({ path: `${folder}/${name.replace(/\W/g, '-')}.png` });
  const map = await page.locator('canvas').first().boundingBox({ timeout: 200 }).catch(() => null);
  if (map !== null) await page.mouse.move(map.x + 1, map.y + map.height / 2);
  if (await page.locator('#trouble:visible, main img, main script, main b').count()) faults.push(`markup in ${name}`);
  console.log(`# ${name}\n${await page.innerText('body')}`);
  await page.mouse.move(0, 0);
}
await page.emulateMedia({ colorScheme: 'dark' });
await page.setViewportSize({ width: 420, height: 900 });
await page.goto(`${url}#${pages[0]}`);
await page.waitForSelector(`main[data-page="#${pages[0]}"]`);
await page.screenshot({ path: `${folder}/narrow.png` });
await browser.close();
for (const fault of faults) console.error(fault);
process.exit(faults.length === 0 ? 0 : 1);
