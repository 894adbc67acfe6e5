import { useEffect, useState } from "react";

export function useApi(url, options) {
  const [data, setData] = useState();
  useEffect(() => {
    fetch(url, options)
      .then((reply) => reply.json())
      .then(setData, () => {});
  }, [url]);
  return data;
}
