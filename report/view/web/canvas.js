// Drawing on a canvas in CSS pixels and in the colours of the theme.

// Clears it, and fits it to its element.
export function penFor(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = canvas.getContext("2d");
  const style = getComputedStyle(canvas);
  const colours = new Map();
  const snap = (position) => Math.round(position * devicePixelRatio);

  function use(colour, opacity) {
    if (!colours.has(colour)) colours.set(colour, style.getPropertyValue(colour));
    context.fillStyle = colours.get(colour);
    context.globalAlpha = opacity;
  }

  return {
    width,
    height,
    // On whole pixels, so that neighbours leave no seam; and never so narrow that it vanishes.
    box(left, top, right, bottom, colour, opacity = 1) {
      use(colour, opacity);
      context.fillRect(
        snap(left),
        snap(top),
        Math.max(snap(right) - snap(left), 1),
        snap(bottom) - snap(top),
      );
    },
    label(text, left, top, right, bottom, colour) {
      use(colour, 1);
      context.save();
      context.beginPath();
      context.rect(snap(left), snap(top), snap(right - left), snap(bottom - top));
      context.clip();
      context.font = `${11 * devicePixelRatio}px ${style.fontFamily}`;
      context.textBaseline = "middle";
      context.fillText(text, snap(left + 3), snap((top + bottom) / 2 + 0.5));
      context.restore();
    },
  };
}

// How far across an element the pointer is, from 0 to 1.
export function fractionAcross(element, event) {
  const { left, width } = element.getBoundingClientRect();
  return Math.min(Math.max((event.clientX - left) / width, 0), 1);
}
