// A long list, drawn a page at a time.

// `draw(item, previous)` gives an item's elements. At least `atLeast` items are shown at once.
function showList(view, items, { draw, pageSize, atLeast }) {
  const list = byId(view).querySelector(".list");
  const more = byId(view).querySelector(".more");
  let shown = 0;

  function extendTo(length) {
    const end = Math.min(length, items.length);
    const rows = [];
    for (; shown < end; shown++) {
      rows.push(...[draw(items[shown], items[shown - 1])].flat().filter(Boolean));
    }
    list.append(...rows);
    more.textContent = `Show more (${(items.length - shown).toLocaleString("en-US")} left)`;
    more.hidden = shown === items.length;
    return rows;
  }

  more.onclick = () => {
    const rows = extendTo(shown + pageSize);
    amendSettings({ shown });
    // The button keeps the focus. When it goes, the first new row takes it over.
    if (more.hidden) focusOn(rows[0].querySelector("summary") ?? rows[0]);
  };
  list.replaceChildren();
  extendTo(Math.max(pageSize, Number(atLeast) || 0));
}

function focusOn(target) {
  if (target.tabIndex < 0) target.tabIndex = -1;
  target.focus();
}
