const SVG = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32">
<rect width="32" height="32" rx="8" fill="#0d7a68"/>
<path d="M9 24v-9a7 7 0 0 1 14 0v9" fill="none" stroke="#fff" stroke-width="3" stroke-linecap="round"/>
<circle cx="16" cy="18" r="2.5" fill="#9df0dc"/>
</svg>`;

export const LOGO = `data:image/svg+xml,${encodeURIComponent(SVG)}`;
