// Stands in for another product's page, which mounts the views over a transport of its own.
import { mount } from "../../src/embed";
import { httpTransport } from "../../src/page/http";

const transport = httpTransport(new URLSearchParams(location.search).get("token"));
window.mounted = {};
window.show = (view, options) => {
  const element = document.body.appendChild(Object.assign(document.createElement("div"), { id: view }));
  if (view === "toolbox" || view === "settings") element.style.height = "700px";
  window.mounted[view] = mount(element, { view, transport, ...options });
};
