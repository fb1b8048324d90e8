import { play } from "./player.js";

export default { fetch: async (request) => new Response(play(await request.text())) };
