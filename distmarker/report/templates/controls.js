"use strict";
// Looks up sizes that report/designs.py worked out. The only arithmetic here is price times count.
const get = (id) => document.getElementById(id);
const { pairs, powers } = JSON.parse(get("designs").textContent);
const offer = (id, labels) => get(id).replaceChildren(...labels.map((text, place) => new Option(text, place)));
const names = (key) => [...new Set(pairs.map((pair) => pair[key]))];
const whole = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0, roundingMode: "halfEven" });
const chosen = (key) => names(key)[get(key).selectedIndex];
const currentPair = () => pairs.find((pair) => pair.marker === chosen("marker") && pair.outcome === chosen("outcome"));

function showSizes(suffix, [arm, total, screened, scanned]) {
  for (const [id, value] of Object.entries({ arm, total, screened })) {
    get(id + suffix).textContent = value === null ? "none" : whole.format(value);
  }
  const prices = [get("cost-screen"), get("cost-participant")];
  const priced = arm !== null && prices.every((price) => price.validity.valid) && prices.some((price) => price.value);
  get("cost" + suffix).textContent = priced ? whole.format(prices[0].value * scanned + prices[1].value * total) : "–";
}

function show() {
  const pair = currentPair();
  const design = pair.designs[get("slowing").selectedIndex * powers.length + get("power").selectedIndex];
  const place = get("cutoff").selectedIndex - 1;
  showSizes("", place < 0 ? design.advised : design.cutoffs[place]);
  showSizes("-everyone", design.cutoffs[0]);
  get("uncorrected").hidden = place < 1;
  let statement = design.statement;
  if (place >= 0) {
    const [interval, note] = [design.cutoffs[place][3], pair.cutoffs[place].note];
    statement = (interval && `The size's 95% interval is ${interval}. `) + (note && `Note: ${note}.`);
  }
  get("statement").textContent = statement;
}

function offerCutoffs() {
  offer("cutoff", ["As advised, corrected for the choice", ...currentPair().cutoffs.map((cutoff) => cutoff.label)]);
}

for (const key of ["outcome", "marker"]) {
  offer(key, names(key));
  get(key).addEventListener("input", offerCutoffs);
}
get("controls").addEventListener("input", show);
addEventListener("pageshow", show); // A browser may restore the fields after this script has run.
offerCutoffs();
show();
get("controls").hidden = false;
