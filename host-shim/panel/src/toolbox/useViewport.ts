import type { RefObject } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";

export interface Viewport {
  /** The first row in view, and how many fit. */
  first: number;
  count: number;
}

/** Which rows of one height a scrolling element shows. */
export function useViewport(scroller: RefObject<HTMLElement | null>, rowHeight: number): Viewport {
  const [first, setFirst] = useState(0);
  const [count, setCount] = useState(1);
  useLayoutEffect(() => {
    const element = scroller.current;
    if (!element) return;
    const measure = (): void => {
      setFirst(Math.floor(element.scrollTop / rowHeight));
      setCount(Math.ceil(element.clientHeight / rowHeight) + 1);
    };
    const observer = new ResizeObserver(measure);
    observer.observe(element);
    element.addEventListener("scroll", measure, { passive: true });
    return () => {
      observer.disconnect();
      element.removeEventListener("scroll", measure);
    };
  }, [scroller, rowHeight]);
  return { first, count };
}
