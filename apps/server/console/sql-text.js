// As much of SQL's grammar as it takes to colour a script.

const KEYWORDS = new Set(
  `all alter and as asc between by case cast catalog copy copy_options create cross delete desc describe distinct drop
  else end except exists explain external false fileformat files format_options from full grant group having history if
  in inner insert intersect into is join left like limit list location matched materialized merge not null on optimize
  or order outer over partition pattern qualify refresh replace restore revoke right schema select set show stream
  streaming table then to true union update use using vacuum validate values view volume when where with`.split(/\s+/),
);

const RULES = [
  ["comment", /--.*/y],
  ["string", /r'[^']*'?|r"[^"]*"?|'(?:\\.|[^\\'])*'?|"(?:\\.|[^\\"])*"?/isy],
  ["", /`[^`]*`?/y],
  ["digits", /\d[\w.]*/y],
  ["", /\w+|\s+|./sy],
];

/** Comments nest. */
function blockComment(text, start) {
  const marks = /\/\*|\*\//g;
  marks.lastIndex = start;
  let depth = 0;
  for (const mark of text.matchAll(marks)) {
    depth += mark[0] === "/*" ? 1 : -1;
    if (depth === 0) return text.slice(start, mark.index + 2);
  }
  return text.slice(start);
}

function tokenAt(text, start) {
  if (text.startsWith("/*", start)) return { kind: "comment", text: blockComment(text, start) };
  for (const [kind, pattern] of RULES) {
    pattern.lastIndex = start;
    const [found] = pattern.exec(text) ?? [];
    if (found) return { kind: KEYWORDS.has(found.toLowerCase()) ? "keyword" : kind, text: found };
  }
}

/** Together they are the whole text. */
export function tokens(text) {
  const found = [];
  for (let start = 0; start < text.length; start += found.at(-1).text.length) found.push(tokenAt(text, start));
  return found;
}
