"use strict";
// The fields are the page's one state, and show() redraws all that depends on it. Every size comes from
// report/states.py: the only arithmetic here is price times count.
const get = (id) => document.getElementById(id);
const states = JSON.parse(get("states").textContent);
const PRICES = ["cost-screen", "cost-participant"];
const FIELDS = ["outcome", "marker", "slowing", "power", ...PRICES];
const whole = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0, roundingMode: "halfEven" });
const exact = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 15 });
const written = (value) => (value === null ? "none" : whole.format(value));
const offer = (id, labels) => get(id).replaceChildren(...labels.map((text, place) => new Option(text, place)));
const names = (key) => [...new Set(states[0].pairs.map((pair) => pair[key]))];
const chosen = (key) => names(key)[get(key).selectedIndex];
const all = (selector) => document.querySelectorAll(selector);
let keep = null; // The share that the reader chose to enrol, or null for the advice. It outlasts the marker.
let drawn = "";

// "1,200" is refused, since it is 1.2 in much of the world.
function readPrices() {
  const texts = PRICES.map((id) => get(id).value.trim());
  const unused = texts.every((text) => !text) && !get(PRICES[0]).defaultValue;
  const problems = texts.map((text) => {
    if (!text) return unused ? "" : "Enter a price, or 0 if there is none.";
    if (/^[-−]\d/.test(text)) return "A price cannot be negative.";
    return /^(\d{1,15}(\.\d*)?|\.\d+)$/.test(text) ? "" : "Use digits and a point only, as in 20000 or 1200.50.";
  });
  PRICES.forEach((id, place) => {
    get(`${id}-problem`).textContent = problems[place];
    get(id).setAttribute("aria-invalid", Boolean(problems[place]));
  });
  return unused || problems.some(Boolean) ? null : texts.map(Number);
}

const cost = (sizes, prices) => (prices && sizes.total !== null ? prices[0] * sizes.scanned + prices[1] * sizes.total : null);
const writtenCost = (sizes, prices) => (prices ? written(cost(sizes, prices)) : "–");

function drawSections(stateNumber, pairNumber) {
  if (drawn === `${stateNumber} ${pairNumber}`) return;
  drawn = `${stateNumber} ${pairNumber}`;
  const open = [...all("[data-live] details[open]")].map((details) => details.id);
  for (const piece of get(`state-${stateNumber}`).content.children) {
    if (piece.dataset.pair && piece.dataset.pair !== String(pairNumber)) continue;
    document.querySelector(`[data-live="${piece.dataset.live}"]`).replaceWith(piece.cloneNode(true));
  }
  for (const details of all("[data-live] details")) {
    details.open = open.includes(details.id) || details.id === `curve-${pairNumber}`;
  }
}

function offerCutoffs(pair) {
  const distances = pair.cutoffs.map((cutoff) => Math.abs(cutoff.keep - keep));
  const place = keep === null ? -1 : distances.indexOf(Math.min(...distances));
  const labels = ["As advised", ...pair.cutoffs.map((cutoff) => cutoff.label)];
  if (String([...get("cutoff").options].map((option) => option.text)) !== String(labels)) offer("cutoff", labels);
  get("cutoff").selectedIndex = place + 1;
  return pair.cutoffs[place];
}

function showSizes(suffix, sizes, prices) {
  for (const id of ["arm", "total", "screened"]) get(id + suffix).textContent = written(sizes[id]);
  get(`cost${suffix}`).textContent = writtenCost(sizes, prices);
}

function showCosts(pair, prices) {
  const costs = pair.cutoffs.map((cutoff) => cost(cutoff, prices));
  const least = Math.min(...costs.filter((each, place) => each !== null && !pair.cutoffs[place].unreliable));
  const rows = pair.cutoffs.map((cutoff, place) => {
    const row = document.createElement("tr");
    const cheapest = costs[place] === least && !cutoff.unreliable;
    const label = cutoff.label + (cheapest ? ": cheapest" : cutoff.unreliable ? ": unreliable" : "");
    for (const text of [label, written(cutoff.arm), written(costs[place])]) row.insertCell().textContent = text;
    row.classList.toggle("marked", cheapest);
    return row;
  });
  get("cost-rows").replaceChildren(...(prices ? rows : []));
  get("cheapest-by-chance").hidden = pair.demonstrated || costs[0] === least;
  for (const element of all("[data-priced]")) element.hidden = !prices;
  for (const cell of all("[data-cost]")) {
    cell.textContent = writtenCost(cell.dataset.cost === "advised" ? pair.advised : pair.cutoffs[0], prices);
  }
  for (const cell of all("[data-prices]")) {
    cell.textContent = prices ? `${exact.format(prices[0])} a screen and ${exact.format(prices[1])} a participant` : "";
  }
}

function current() {
  const stateNumber = get("slowing").selectedIndex * get("power").length + get("power").selectedIndex;
  const { trial, pairs } = states[stateNumber];
  const pairNumber = pairs.findIndex((pair) => pair.marker === chosen("marker") && pair.outcome === chosen("outcome"));
  return { stateNumber, pairNumber, trial, pairs, pair: pairs[pairNumber] };
}

function show() {
  const { stateNumber, pairNumber, trial, pair } = current();
  const prices = readPrices();
  const pricesAsRun = PRICES.every((id, place) => prices && get(id).defaultValue && +get(id).defaultValue === prices[place]);
  const advice = pricesAsRun ? pair.statement : pair.unpriced;
  const cutoff = offerCutoffs(pair);
  drawSections(stateNumber, pairNumber);
  showSizes("", cutoff ?? pair.advised, prices);
  showSizes("-everyone", pair.cutoffs[0], prices);
  showCosts(pair, prices);
  get("advice").textContent = advice;
  get("statement").textContent = cutoff ? cutoff.statement : advice;
  get("correction").textContent = cutoff?.correction ?? "";
  get("correction").hidden = !cutoff?.correction;
  get("uncorrected").hidden = !cutoff || cutoff === pair.cutoffs[0] || Boolean(cutoff.correction);
  for (const cell of all("[data-trial]")) cell.textContent = `a trial on ${pair.outcome} of ${trial}`;
}

for (const key of ["outcome", "marker"]) offer(key, names(key));
if (history.state?.fields) {
  FIELDS.forEach((id, place) => {
    const [field, value] = [get(id), history.state.fields[place]];
    if (!field.options) field.value = value;
    else field.selectedIndex = Math.max(0, [...field.options].findIndex((option) => option.text === value));
  });
  keep = history.state.keep;
}

// The choices are kept in the browser's history, so that going back or reloading finds them.
function remember() {
  const fields = FIELDS.map((id) => get(id).selectedOptions?.[0].text ?? get(id).value);
  history.replaceState({ fields, keep }, "");
}

get("controls").addEventListener("input", ({ target }) => {
  if (target.id === "cutoff") keep = current().pair.cutoffs[target.selectedIndex - 1]?.keep ?? null;
  show();
  remember();
});
addEventListener("hashchange", remember);
addEventListener("pageshow", show);
show();
get("controls").hidden = false;
