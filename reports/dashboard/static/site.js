// Filters, tabs, ages and narrow tables. Without this script every page still shows all that it has, but for the charts.
"use strict";

const chosen = () => new URLSearchParams(location.hash.slice(1));

/** The choices live in the address, so that a view can be linked to and survives the Back button. */
function remember(choices) {
  const kept = new URLSearchParams([...choices].filter(([, value]) => value));
  history.replaceState(null, "", kept.size ? `#${kept}` : location.pathname);
}

/** Says what the address asks for that the page does not have. */
function complain(lines) {
  Object.assign(document.getElementById("unknown"), { textContent: lines.join("\n"), hidden: !lines.length });
}

function setUpFilters(form) {
  const list = document.getElementById("findings");
  const rows = [...list.children].map((item) => {
    const keys = JSON.parse(item.dataset.keys);
    return { item, keys, text: `${item.textContent} ${keys.text}`.toLowerCase() };
  });
  const apply = () => {
    const { text, ...wanted } = Object.fromEntries(new FormData(form));
    const words = text.toLowerCase().split(/\s+/);
    const fits = (row) =>
      Object.entries(wanted).every(([name, value]) => !value || row.keys[name].includes(value)) &&
      words.every((word) => row.text.includes(word));
    rows.forEach((row) => (row.item.hidden = !fits(row)));
    const shown = rows.filter((row) => !row.item.hidden).length;
    form.querySelector("output").textContent = `${shown} of ${rows.length}`;
    list.hidden = !shown;
    document.getElementById("no-match").hidden = !!shown;
  };
  const restore = () => {
    const fields = [...form.querySelectorAll("[name]")];
    const unknown = [...chosen().keys()].filter((name) => !fields.some((field) => field.name === name));
    const complaints = unknown.map((name) => `There is no filter called “${name}”.`);
    form.querySelectorAll("option.unknown").forEach((option) => option.remove());
    for (const field of fields) {
      const value = chosen().get(field.name) ?? "";
      field.value = value;
      // It stays in force and matches nothing: without it, the list would pass for the one that was asked for.
      if (field.selectedIndex < 0) {
        field.append(Object.assign(new Option(value, value, false, true), { className: "unknown" }));
        complaints.push(`No finding has the ${field.name} “${value}”.`);
      }
    }
    complain(complaints);
    apply();
  };
  form.addEventListener("input", () => (remember(new FormData(form)), complain([]), apply()));
  form.addEventListener("submit", (event) => event.preventDefault());
  addEventListener("hashchange", restore);
  form.hidden = false;
  restore();
}

/** Buttons of which one is pressed. Returns the function that presses one. */
function offer(group, labels, choose) {
  const press = (label) => {
    for (const button of group.children) button.setAttribute("aria-pressed", button.textContent === label);
    choose(label);
  };
  for (const label of labels) {
    group.append(Object.assign(document.createElement("button"), { textContent: label, onclick: () => press(label) }));
  }
  group.hidden = labels.length < 2;
  return press;
}

function setUpTabs(group) {
  const sections = [...document.querySelectorAll("[data-tab]")];
  const names = sections.map((section) => section.dataset.tab);
  const press = offer(group, names, (name) => {
    const isKnown = names.includes(name);
    sections.forEach((section) => (section.hidden = section.dataset.tab !== name));
    complain(isKnown ? [] : [`No campaign has covered the target “${name}”.`]);
    group.hidden = isKnown && names.length < 2;
    remember([["target", name]]);
  });
  const restore = () => press(chosen().get("target") || names[0]);
  addEventListener("hashchange", restore);
  restore();
}

function setUpPeriods(group) {
  const times = charts.flatMap((chart) => [chart.times[0], chart.times.at(-1)]);
  const [oldest, newest] = [Math.min(...times), Math.max(...times)];
  const days = { Week: 7, Month: 31, Quarter: 92, Year: 366, All: Infinity };
  const labels = Object.keys(days).filter((label) => label === "All" || days[label] * DAY < newest - oldest);
  const press = offer(group, labels, (label) => charts.forEach((chart) => chart.show(newest - days[label] * DAY)));
  press(labels.includes("Year") ? "Quarter" : "All");
}

/** On a phone each row becomes a block, in which a cell has its column's heading beside it. */
function labelCells(table) {
  const headings = [...table.tHead.rows[0].cells].map((cell) => cell.textContent);
  for (const row of table.querySelectorAll("tbody tr, tfoot tr")) {
    let column = 0;
    for (const cell of row.cells) {
      cell.dataset.label = cell.colSpan > 1 ? "Kernels" : headings[column];
      column += cell.colSpan;
    }
  }
  table.classList.add("labelled");
}

/** A dashboard that has stopped being updated must not pass for this morning's. */
function showAge(element) {
  const hours = (Date.now() / 1000 - element.dataset.time) / 3600;
  const age = hours >= 48 ? `${Math.floor(hours / 24)} days` : `${Math.floor(hours)} h`;
  if (hours >= 1) element.append(` (${age} ago)`);
}

document.querySelectorAll("#filters").forEach(setUpFilters);
document.querySelectorAll("#tabs").forEach(setUpTabs);
document.querySelectorAll("#periods").forEach(setUpPeriods);
document.querySelectorAll("table.stacks").forEach(labelCells);
document.querySelectorAll("time[data-time]").forEach(showAge);
