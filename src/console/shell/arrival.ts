import { useEffect, useRef } from 'preact/hooks';
import { type Address, hrefOf } from '../data/address.js';
import { recall, remember } from '../data/entry.js';

/** Does what a browser does for a document: it sets the title, and starts at the top, or where the reader left it. */
export function useArrival(title: string, address: Address) {
  const body = useRef<HTMLDivElement>(null);
  const isFirst = useRef(true);
  useEffect(() => {
    document.title = `${title} · tiptoe`;
    if (recall('top') === undefined && (body.current?.getBoundingClientRect().top ?? 0) < 0) scrollTo(0, 0);
    return () => {
      document.title = 'tiptoe';
    };
  }, [address.view, address.id, address.commit]);
  useEffect(() => {
    // The link that led here may have gone, and taken the focus along.
    if (!isFirst.current && document.activeElement === document.body) body.current?.focus({ preventScroll: true });
    isFirst.current = false;
    return body.current ? keepPlace(body.current) : undefined;
  }, [hrefOf(address)]);
  return body;
}

/** Goes back to the scroll and the link that the reader left by, and notes those of this visit. Gives the way to stop. */
function keepPlace(view: HTMLElement): () => void {
  const [top, href, nth] = [recall('top'), recall('link'), recall('nth link')];
  const linksTo = (to: unknown) => [...view.querySelectorAll('a')].filter((link) => link.hash === to);
  const [stop, { hash }] = [new AbortController(), location];
  const { signal } = stop;
  // A view loads in steps, so the place may not be there yet.
  const growth = new ResizeObserver(() => {
    // The focus comes first, since it scrolls too, and the reader may have moved on from that link.
    linksTo(href)[Number(nth)]?.focus();
    scrollTo(0, Number(top));
    if (!view.querySelector('[aria-busy="true"], .loading')) settle();
  });
  let isReturning = top !== undefined;
  const settle = () => {
    isReturning = false;
    growth.disconnect();
  };
  const note = () => !isReturning && location.hash === hash && remember('top', scrollY);
  const leave = ({ target }: Event) => {
    const link = target instanceof Element ? target.closest('a') : null;
    note();
    remember('link', link?.hash);
    remember('nth link', link && linksTo(link.hash).indexOf(link));
  };
  history.scrollRestoration = 'manual';
  if (isReturning) growth.observe(view);
  for (const input of ['wheel', 'keydown', 'pointerdown']) addEventListener(input, settle, { signal, passive: true });
  addEventListener('scrollend', note, { signal });
  addEventListener('click', leave, { signal, capture: true });
  return () => {
    settle();
    stop.abort();
  };
}
