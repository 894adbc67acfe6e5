import { useApi } from "./api.js";
import "./Boat.css";

export default function Boat({ number }) {
  const boat = useApi(`/api/boats/${number}`);
  const berth = useApi("/api/query", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ query: "berth of", variables: { number, exact: true } }),
  });
  if (!boat) return null;
  document.title = boat.name;
  return (
    <main className="boat">
      <h1>{boat.name}</h1>
      <img src={boat.picture} alt="" width="240" height="120" />
      <p>{boat.story}</p>
      <p>{berth?.text}</p>
    </main>
  );
}
