// Filters, tabs and ages. Without this script every page still shows all that it has, but for the charts.
"use strict";

const chosen = () => new URLSearchParams(location.hash.slice(1));

/** The choices live in the address, so that a view can be linked to and survives the Back button. */
function remember(choices) {
  const kept = new URLSearchParams([...choices].filter(([, value]) => value));
  history.replaceState(null, "", kept.size ? `#${kept}` : location.pathname);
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
    for (const field of form.querySelectorAll("[name]")) {
      field.value = chosen().get(field.name) ?? "";
      if (field.selectedIndex < 0) field.value = "";
    }
    apply();
  };
  form.addEventListener("input", () => (apply(), remember(new FormData(form))));
  form.addEventListener("submit", (event) => event.preventDefault());
  addEventListener("hashchange", restore);
  form.hidden = false;
  restore();
}

/** Buttons of which one is pressed. */
function offer(group, labels, first, choose) {
  const press = (label) => {
    for (const button of group.children) button.setAttribute("aria-pressed", button.textContent === label);
    choose(label);
  };
  for (const label of labels) {
    group.append(Object.assign(document.createElement("button"), { textContent: label, onclick: () => press(label) }));
  }
  group.hidden = labels.length < 2;
  press(labels.includes(first) ? first : labels[0]);
}

function setUpTabs(group) {
  const sections = [...document.querySelectorAll("[data-tab]")];
  offer(group, sections.map((section) => section.dataset.tab), chosen().get("target"), (name) => {
    sections.forEach((section) => (section.hidden = section.dataset.tab !== name));
    remember([["target", name]]);
  });
}

function setUpPeriods(group) {
  const times = charts.flatMap((chart) => [chart.times[0], chart.times.at(-1)]);
  const [oldest, newest] = [Math.min(...times), Math.max(...times)];
  const days = { Week: 7, Month: 31, Quarter: 92, Year: 366, All: Infinity };
  const labels = Object.keys(days).filter((label) => label === "All" || days[label] * DAY < newest - oldest);
  offer(group, labels, labels.includes("Year") ? "Quarter" : "All", (label) =>
    charts.forEach((chart) => chart.show(newest - days[label] * DAY)),
  );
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
document.querySelectorAll("time[data-time]").forEach(showAge);
