// Fit a page to a narrow screen, and to paper.

addEventListener("load", async () => {
  // In ems, which hold at any size, so that the style sheet can do the rest.
  await Reflect.get(window, "MathJax")?.startup?.promise;
  const formulas = [...document.querySelectorAll("div.math mjx-math")];
  const widths = formulas.map(
    (formula) =>
      formula.getBoundingClientRect().width / Number.parseFloat(getComputedStyle(formula).fontSize),
  );
  formulas.forEach((formula, i) => {
    if (formula instanceof HTMLElement) formula.style.setProperty("--ems", `${widths[i] || 1}`);
  });
  document.documentElement.dataset.fitted = "";
});

// Paper is white, and nothing on it can be unfolded.
addEventListener("beforeprint", () => {
  const { dataset } = document.documentElement;
  const theme = dataset.theme;
  const folded = [...document.querySelectorAll("details")].filter((part) => !part.open);
  dataset.theme = "light";
  for (const part of folded) part.open = true;
  const restore = () => {
    dataset.theme = theme;
    for (const part of folded) part.open = false;
  };
  addEventListener("afterprint", restore, { once: true });
});
