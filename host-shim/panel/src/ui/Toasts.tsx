import { CircleAlert, CircleCheck, TriangleAlert, X } from "lucide-preact";
import { type ComponentChildren, createContext, type VNode } from "preact";
import { useContext, useLayoutEffect, useRef, useState } from "preact/hooks";
import { useWords } from "../data/environment";
import { IconButton } from "./Button";
import { plain } from "./plain";

const ICONS = { good: CircleCheck, warning: TriangleAlert, bad: CircleAlert };
const GOOD_NEWS_MS = 5000;

interface Toast {
  tone: keyof typeof ICONS;
  title?: string;
  text: string;
}

const ShownContext = createContext<Toast | null>(null);
const ShowContext = createContext<(toast: Toast | null) => void>(() => undefined);

/** Keeps the latest message. Good news leaves by itself; a problem stays until it is dismissed or replaced. */
export function ToastProvider({ children }: { children: ComponentChildren }): VNode {
  const [toast, setToast] = useState<Toast | null>(null);
  useLayoutEffect(() => {
    if (toast?.tone !== "good") return;
    const timer = setTimeout(setToast, GOOD_NEWS_MS, null);
    return () => clearTimeout(timer);
  }, [toast]);
  return (
    <ShowContext.Provider value={setToast}>
      <ShownContext.Provider value={toast}>
        {children}
        <Toaster />
      </ShownContext.Provider>
    </ShowContext.Provider>
  );
}

export function useToast(): (toast: Toast | null) => void {
  return useContext(ShowContext);
}

/** A modal dialog holds one of its own, since all outside it is inert. */
export function Toaster(): VNode {
  const [toast, show] = [useContext(ShownContext), useContext(ShowContext)];
  const words = useWords();
  const layer = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    // Shown afresh, it goes above any popover that opened since.
    if (!layer.current?.isConnected) return;
    layer.current.togglePopover(false);
    layer.current.togglePopover(true);
  }, [toast]);
  const Icon = toast && ICONS[toast.tone];
  return (
    <div ref={layer} class="toaster" popover="manual" aria-live="polite">
      {Icon && (
        <div class={`toast ${toast.tone}`} role={toast.tone === "bad" ? "alert" : "status"}>
          <Icon />
          <p>
            {toast.title && <strong>{toast.title}</strong>}
            {plain(toast.text)}
          </p>
          <IconButton icon={X} label={words.dismiss} onClick={() => show(null)} />
        </div>
      )}
    </div>
  );
}
