// On a phone, book.css shows each row of these tables as a card, whose lines need their column's title.
const CARD_TABLES = "article table.table:not(:has(.text-right)), article .results:not(.claims) table:has(tr[id])";

addEventListener("DOMContentLoaded", () => {
  for (const table of document.querySelectorAll(CARD_TABLES)) {
    const titles = [...table.querySelectorAll("thead :is(th, td)")].map(cell => cell.textContent.trim());
    table.classList.add("cards");
    for (const cell of table.querySelectorAll("tbody td")) cell.dataset.title = titles[cell.cellIndex];
  }
  // In a narrow column, an estimate may wrap before its interval but not inside it.
  for (const element of document.querySelectorAll("article .results tbody .number")) {
    element.textContent = element.textContent.replaceAll(", ", ",\u00a0");
  }
});
