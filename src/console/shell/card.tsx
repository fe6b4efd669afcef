import type { ComponentChildren } from 'preact';

interface Props {
  title: string;
  aside?: ComponentChildren;
  children: ComponentChildren;
}

export function Card({ title, aside, children }: Props) {
  return (
    <section class="card" aria-label={title}>
      <div class="card-head">
        <h2>{title}</h2>
        <div class="card-aside">{aside}</div>
      </div>
      {children}
    </section>
  );
}
