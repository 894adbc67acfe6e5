import { useApi } from "./api.js";

export default function Fleet() {
  const boats = useApi("/api/boats");
  if (!boats) return null;
  document.title = "The fleet";
  return (
    <main>
      <h1>The fleet</h1>
      {boats.map(({ number, name }) => (
        <p key={number}>
          <a href={`/boats/${number}`}>{name}</a>
        </p>
      ))}
    </main>
  );
}
