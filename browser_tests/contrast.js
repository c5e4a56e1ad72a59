// Return the text whose contrast is below WCAG's level AA, and the images that lack a light background.
() => {
  const MIN_CONTRAST = 4.5;
  const MIN_IMAGE_BACKGROUND_LUMINANCE = 0.5;

  const parseColor = text => {
    const [red, green, blue, alpha = 1] = text.match(/[\d.]+/g).map(Number);
    const scale = text.startsWith("color(") ? 1 : 255;
    return { channels: [red, green, blue].map(channel => channel / scale), alpha };
  };
  const blend = ({ channels, alpha }, backdrop) =>
    channels.map((channel, index) => alpha * channel + (1 - alpha) * backdrop[index]);
  const getLuminance = channels => {
    const [red, green, blue] = channels.map(channel =>
      channel <= 0.04045 ? channel / 12.92 : ((channel + 0.055) / 1.055) ** 2.4);
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  };
  const getContrast = (...colors) => {
    const luminances = colors.map(color => getLuminance(color) + 0.05);
    return Math.max(...luminances) / Math.min(...luminances);
  };
  const hasText = element =>
    [...element.childNodes].some(node => node.nodeType === Node.TEXT_NODE && node.data.trim());

  const errors = new Map();  // one for each pair of colors
  const visit = (element, backdrop, parentOpacity) => {
    const style = getComputedStyle(element);
    const opacity = parentOpacity * style.opacity;
    // Screen readers alone get MathJax's MathML, and its glyphs inherit the container's color.
    if (style.display === "none" || opacity === 0 || element.matches("mjx-container *")) return;
    const background = blend(parseColor(style.backgroundColor), backdrop);
    if (element.matches("article img") && getLuminance(background) < MIN_IMAGE_BACKGROUND_LUMINANCE) {
      errors.set("image", `background of an image: ${element.alt}`);
    }
    if (style.visibility === "visible" && (hasText(element) || element.matches("mjx-container"))) {
      const { channels, alpha } = parseColor(style.color);
      const contrast = getContrast(blend({ channels, alpha: alpha * opacity }, background), background);
      if (contrast < MIN_CONTRAST) {
        errors.set(`${style.color} ${background}`, `${contrast.toFixed(2)} in ${element.outerHTML.slice(0, 120)}`);
      }
    }
    for (const child of element.children) visit(child, background, opacity);
  };

  // A running transition or fade-in would give intermediate colors.
  const styleSheet = "<style>* { transition: none !important; animation: none !important; }</style>";
  document.head.insertAdjacentHTML("beforeend", styleSheet);
  visit(document.documentElement, [1, 1, 1], 1);
  return [...errors.values()];
}
