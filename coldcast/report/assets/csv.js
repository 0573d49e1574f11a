// Saving rows as CSV, with the same guard as the files that coldcast writes.

const FORMULA = /^\s*[=+\-@]|^[\t\r]/;
const UTF8_MARK = "\ufeff"; // without it Excel garbles names that are not ASCII

function csvField(value) {
  if (typeof value !== "string") return value ?? "";
  const text = FORMULA.test(value) ? `'${value}` : value;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function saveCsv(file, names, rows) {
  const lines = [names, ...rows.map((row) => names.map((name) => row[name]))];
  const text = lines.map((fields) => `${fields.map(csvField).join(",")}\r\n`).join("");
  const href = URL.createObjectURL(new Blob([UTF8_MARK, text], { type: "text/csv" }));
  withAttributes(make("a"), { href, download: file }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
