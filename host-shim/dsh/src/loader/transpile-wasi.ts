// The build gives the bundled transpiler this shim. jco would open the whole file system to it, and it needs no file.

import { WASIShim as Shim } from "@bytecodealliance/preview2-shim/instantiation";

export class WASIShim extends Shim {
  constructor() {
    super();
  }
}
