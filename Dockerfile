# This file has never been built or run. docs/fleet.md says how it is meant to be used.
FROM node:22-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:22-bookworm-slim
COPY --from=build /app/package.json /app/
COPY --from=build /app/node_modules /app/node_modules
COPY --from=build /app/dist /app/dist
RUN ln -s /app/dist/src/cli/bin.cjs /usr/local/bin/tiptoe
USER node
# Mount the folder of tiptoe.yaml here.
WORKDIR /project
EXPOSE 7878
HEALTHCHECK CMD ["node", "-e", "fetch('http://127.0.0.1:7878/readyz').then((answer) => process.exit(answer.ok ? 0 : 1))"]
ENTRYPOINT ["tiptoe"]
CMD ["serve", "--listen", "0.0.0.0:7878"]
