import type { ComponentChildren } from 'preact';

export function Loading() {
  return (
    <p class="placeholder loading" role="status">
      Loading…
    </p>
  );
}

export function Empty({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <p class="placeholder">
      <strong>{title}</strong>
      <span>{children}</span>
    </p>
  );
}
