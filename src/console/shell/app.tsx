import { useState } from 'preact/hooks';
import { saveToken, savedToken } from '../data/session.js';
import { Session } from './session.js';

export function App() {
  const [{ token, attempt }, setSession] = useState({ token: savedToken(), attempt: 0 });
  const changeToken = (next: string | undefined) => {
    saveToken(next);
    setSession({ token: next, attempt: attempt + 1 });
  };
  // The key drops everything that was loaded with the last token.
  return <Session key={attempt} token={token} onToken={changeToken} />;
}
